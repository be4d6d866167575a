"""The search for a server's capacity, against servers on a simulated clock."""

import heapq
import math
import random
from dataclasses import dataclass, field
from functools import partial

import pytest

from llm_lattice_tui.llm.capacity import Capacity


@dataclass
class Box:
    """A server that queues what its slots cannot take. A reply of 10 tokens takes 0.25 s."""

    slots: int
    # The standard deviation of the logarithm of a reply's length.
    spread: float = 0.0
    counts_tokens: bool = True
    loads_until: float = 0.0
    # Gives the status with which a call is refused, from the time and the calls in flight.
    refuses: object = lambda now, flying: None
    seed: int = 0
    now: float = 0.0
    refused: int = 0
    # The time, the seconds of work and the calls in flight, at each reply.
    replies: list = field(default_factory=list)

    def serve(self, capacity, seconds):
        """Give the capacity endless work for so many more seconds."""
        rng, end, flying = random.Random(self.seed), self.now + seconds, []
        free = [max(self.now, self.loads_until)] * self.slots
        self.replies, started = [], self.now
        while self.now < end:
            has_room = len(flying) < capacity.limit
            if has_room and (not flying or capacity.opens_at < flying[0][0]):
                self.now = max(self.now, capacity.opens_at) + 1e-4
                sent = capacity.send(self.now, len(flying) + 1)
                if status := self.refuses(self.now, len(flying)):
                    self.refused += 1
                    capacity.refused(sent, self.now, is_rate_limit=status == 429)
                    continue
                tokens = 10 * rng.lognormvariate(0, self.spread)
                done = max(self.now, heapq.heappop(free)) + tokens / 40
                heapq.heappush(free, done)
                heapq.heappush(flying, (done, tokens, sent))
            else:
                done, tokens, sent = heapq.heappop(flying)
                self.now = max(self.now, done)
                work = tokens if self.counts_tokens else 1
                capacity.replied(sent, self.now, None if sent.at < self.loads_until else work)
                self.replies.append((self.now, tokens / 40, len(flying) + 1))
        span = self.now - max(started, self.loads_until)
        self.busy = sum(work for _, work, _ in self.replies) / span / self.slots
        self.loads = [load for _, _, load in self.replies]
        return self


def mean(values):
    return sum(values) / len(values)


@pytest.mark.parametrize("slots", [1, 3, 4, 16, 40, 64])
def test_a_short_study_keeps_the_slots_busy(slots):
    assert Box(slots).serve(Capacity(), 20).busy > 0.88


def test_64_slots_are_found_within_ten_calls_time():
    capacity = Capacity()
    Box(64).serve(capacity, 2.5)
    assert capacity.limit >= 64


def test_one_slot_is_never_buried():
    box = Box(1).serve(Capacity(), 600)
    assert (max(box.loads), box.loads[-1]) == (4, 2)
    assert box.busy > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_replies_of_very_different_lengths_do_not_fool_it(seed):
    """The longest of a hundred replies is a hundred times the shortest."""
    assert max(Box(1, 1.0, seed=seed).serve(Capacity(), 1000).loads) <= 4
    assert Box(64, 1.0, seed=seed).serve(Capacity(), 100).busy > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_times_that_no_length_explains_only_slow_the_search(seed):
    assert mean(Box(1, 1.0, counts_tokens=False, seed=seed).serve(Capacity(), 1000).loads) < 4
    capacity, box = Capacity(), Box(64, 1.0, counts_tokens=False, seed=seed)
    box.serve(capacity, 30)
    assert box.serve(capacity, 60).busy > 0.9


def test_the_first_load_of_a_model_does_not_fool_it():
    assert max(Box(1, loads_until=30).serve(Capacity(), 60).loads) == 4


def test_it_follows_a_server_that_slows_and_recovers():
    capacity, box = Capacity(), Box(64)
    box.serve(capacity, 30)
    box.slots = 2
    assert max(box.serve(capacity, 300).loads[-500:]) <= 8
    box.slots = 64
    box.serve(capacity, 150)
    assert box.serve(capacity, 20).busy > 0.95


def test_a_hosted_server_is_approached_gently():
    box = Box(1000).serve(Capacity(is_hosted=True), 60)
    assert max(load for at, _, load in box.replies if at < 2) == 2
    assert max(box.loads) == 64


def bucket(rate, burst):
    allowance, last = burst, 0.0

    def refuses(now, _):
        nonlocal allowance, last
        allowance, last = min(burst, allowance + (now - last) * rate), now
        if allowance < 1:
            return 429
        allowance -= 1
        return None

    return refuses


def window(rate, seconds):
    taken = {}

    def refuses(now, _):
        taken[period] = taken.get(period := math.floor(now / seconds), 0) + 1
        return 429 if taken[period] > rate * seconds else None

    return refuses


@pytest.mark.parametrize("rate", [1, 10, 100])
@pytest.mark.parametrize(
    "limiter",
    [
        partial(bucket, burst=2),
        lambda rate: bucket(rate, 10 * rate),
        partial(window, seconds=1),
        partial(window, seconds=60),
    ],
    ids=["small-bucket", "large-bucket", "second", "minute"],
)
def test_few_calls_are_refused_under_a_limit_on_their_rate(limiter, rate):
    box = Box(64, refuses=limiter(rate)).serve(Capacity(), seconds := max(120, 1000 / rate))
    assert box.refused < 0.05 * len(box.replies)
    assert len(box.replies) > rate * seconds / 2


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("room", [1, 5, 20])
def test_few_calls_are_refused_by_a_server_without_a_queue(room, status):
    box = Box(room, refuses=lambda _, flying: status if flying >= room else None)
    box.serve(Capacity(), 200)
    assert box.refused < 0.05 * len(box.replies)
    assert box.busy > 0.7


def test_an_outage_is_forgotten():
    capacity, box = Capacity(), Box(16, refuses=lambda now, _: 429 if 10 < now < 70 else None)
    box.serve(capacity, 120)
    assert box.serve(capacity, 20).busy > 0.95


@pytest.mark.parametrize("status", [429, 529])
@pytest.mark.parametrize("share", [0.01, 0.02])
def test_a_few_refusals_at_random_do_not_starve_it(share, status):
    rng = random.Random(0)
    capacity, box = Capacity(), Box(16, refuses=lambda *_: status * (rng.random() < share))
    box.serve(capacity, 200)
    assert box.serve(capacity, 100).busy > 0.85


@pytest.mark.parametrize(("status", "start", "end"), [(503, 0, 0.5), (503, 5, 5.5), (429, 0, 30)])
def test_a_server_that_refused_everything_is_soon_filled_again(status, start, end):
    capacity, box = Capacity(), Box(64, refuses=lambda now, _: status * (start <= now < end))
    box.serve(capacity, end + 20)
    assert box.serve(capacity, 10).busy > 0.9


def told(slots):
    (capacity := Capacity()).expect(slots)
    return capacity


@pytest.mark.parametrize("slots", [1, 4, 64])
def test_slots_that_a_server_tells_are_filled_from_the_first_call_on(slots):
    """The times are so noisy that a search would take long, and often err."""
    box = Box(slots, 1.0, counts_tokens=False).serve(told(slots), 300)
    assert min(box.loads) == slots
    assert mean(box.loads) < 4 * slots


def test_more_slots_than_told_are_found_as_behind_a_balancer():
    assert Box(64).serve(told(4), 20).busy > 0.88


def test_a_gateways_refusals_overrule_the_slots_that_were_told():
    box = Box(2, refuses=lambda _, flying: 503 if flying >= 2 else None).serve(told(64), 200)
    assert box.refused < 0.05 * len(box.replies)
