"""Finding how many calls a server can take at once, from its replies and its refusals.

A search doubles the limit for as long as that raises the rate. It rests at the first limit that
brought nothing, where each of the server's slots has one more call waiting. After a while, or as
soon as the server slows, it begins again from a quarter, so the limit can fall as well as rise.
A server that tells its slots gets at least that many calls, until it refuses one.

No clock is read here, and no thread waits: `throttle.py` does both.
"""

import math
from typing import NamedTuple

FIRST, MOST = 2, 256
# A doubling must raise the rate by this factor, and by its standard error on top.
GAIN = 1.1
# A rate is measured from so many replies at least, and then until its relative error is this small.
FEWEST_REPLIES, ERROR = 4, 0.1
# But it never waits for more than so many times the limit, or than so many replies.
MOST_ROUNDS, MOST_REPLIES = 8, 64
# A hosted server gets so many times the replies at each limit, and never more calls than this.
HOSTED_PATIENCE, HOSTED_MOST = 4, 64
# A rest lasts so many measurements. It doubles whenever a search ends where the last one did.
SHORTEST_REST, LONGEST_REST = 16, 128
# Replies that take so many times as long end a rest.
SLOWED = 2.0
# After a 429, calls start so many times as far apart as those that the server took. Each reply
# then brings them closer, ever faster, so that about one call in a hundred is refused.
BACK_OFF, RECOVERY = 1.25, 0.997
# In seconds. Each refused call also waits by itself, for as long as the server asks.
SHORTEST_PAUSE, LONGEST_PAUSE, LONGEST_GAP = 0.05, 10.0, 60.0
# A shared server refuses a few calls whatever we do, and backing off for each would never end.
# So each reply excuses this share of a refusal, and so many can be saved up.
EXCUSE, MOST_EXCUSES = 1 / 32, 4


class Sent(NamedTuple):
    """The moment at which a call went out."""

    at: float
    # The calls in flight, with itself.
    load: int
    # How often the limit had been set. A call tells nothing about a later limit.
    step: int
    # The calls that have gone out, with itself.
    number: int


class Rate:
    """A server's work a second under one limit, by Little's law: load over time in flight.

    Work is counted in tokens, so that a long reply does not pass for a slow server.
    """

    def __init__(self) -> None:
        self._replies: list[tuple[int, float, float]] = []

    def __len__(self) -> int:
        return len(self._replies)

    def add(self, load: int, seconds: float, work: float) -> None:
        self._replies.append((load, seconds, work))

    @property
    def load(self) -> float:
        return sum(load for load, _, _ in self._replies) / len(self)

    @property
    def slowness(self) -> float:
        """The seconds in flight for one unit of work."""
        _, seconds, work = map(sum, zip(*self._replies, strict=True))
        return float(seconds / work)

    @property
    def error(self) -> float:
        """The relative standard error of the slowness, as that of a ratio of sums."""
        slowness = self.slowness
        scatter = math.hypot(*(seconds - slowness * work for _, seconds, work in self._replies))
        return scatter / sum(seconds for _, seconds, _ in self._replies)

    def gains_on(self, earlier: "Rate") -> bool:
        """Return whether the calls that were added since `earlier` have raised the rate."""
        added = self.load / earlier.load
        gain = added * earlier.slowness / self.slowness
        return gain > math.pow(GAIN, math.log2(added)) + math.hypot(self.error, earlier.error)


class Capacity:
    """The limit on one server's calls in flight, and the earliest time for its next call."""

    def __init__(self, *, is_hosted: bool = False) -> None:
        self.limit, self.step, self.opens_at = FIRST, 0, -math.inf
        self._most = HOSTED_MOST if is_hosted else MOST
        # No search begins below this.
        self._slots = 1
        self._patience = HOSTED_PATIENCE if is_hosted else 1
        # The measurement in hand, and the one before it.
        self._rate, self._earlier = Rate(), Rate()
        # Whether a doubling of this search has raised the rate.
        self._has_gained = False
        # The measurements that are left of the rest, and the last rest's limit and length.
        self._rest, self._rested_at, self._rested_for = 0, 0, 0
        # The seconds between calls that a limit on their rate requires, and after a refusal.
        self._gap = self._pause = 0.0
        # When the last 429 came, the replies since then, and the seconds for each of late.
        self._refused_at, self._taken, self._seconds_each = -math.inf, 0, 0.0
        # The seconds between the calls that the server took before that 429, and whether it has
        # since refused one at a slower pace, for which our rate cannot be the cause.
        self._spacing, self._is_erratic = math.inf, False
        # The calls that have gone out, and the number of the last that was refused.
        self._sent, self._last_refused, self._excuses = 0, -1, 0.0

    def expect(self, slots: int) -> None:
        """Take the server's word for its slots, unless it has had calls already."""
        if not self._sent:
            self._slots = min(slots, self._most)
            self._set(max(FIRST, self._slots))

    def send(self, now: float, load: int) -> Sent:
        self.opens_at, self._sent = now + self._gap, self._sent + 1
        return Sent(now, load, self.step, self._sent)

    def replied(self, sent: Sent, now: float, work: float | None) -> None:
        """Take in a reply. Its `work` is None if its time says nothing about the server."""
        seconds = max(now - sent.at, 1e-6)
        self._taken += 1
        self._excuses = min(self._excuses + EXCUSE, MOST_EXCUSES)
        self._gap *= RECOVERY ** (1 + self._taken / 100)
        if sent.at > self._refused_at:
            self._pause = 0.0
        if work is None:
            return
        self._seconds_each = seconds / sent.load
        # A limit that the work does not fill cannot be judged, and so it never grows idly.
        if sent.step == self.step and sent.load > self.limit / 2:
            self._rate.add(sent.load, seconds, work)
            if self._is_measured():
                self._judge()

    def refused(self, sent: Sent, now: float, *, is_rate_limit: bool, wait: float = 0) -> None:
        """Take in that the server was busy. Calls that went out together count as one."""
        if sent.step != self.step or self._excuse(sent, is_rate_limit=is_rate_limit):
            return
        self._slots = 1
        if not (is_rate_limit and (self._taken or self._gap)):
            self._set(max(1, min(self.limit, sent.load) * 7 // 8))
            if sent.load > 1:
                self._begin_rest()
            else:  # a server that refuses a lone call is away, and may return with all its slots
                self._begin_search()
        if not is_rate_limit:
            return
        self._set(self.limit)
        if not self._pause and self._taken:
            spacing = max(self._gap, self._seconds_each)
            if self._gap:
                # The server's allowance was used up at both refusals, so this is its very rate.
                # The bound is for a study that had nothing to ask meanwhile.
                spacing = min((now - self._refused_at) / self._taken, 8 * spacing)
            self._spacing, self._gap = spacing, min(BACK_OFF * spacing, LONGEST_GAP)
            self._refused_at, self._taken, self._is_erratic = now, 0, False
        self._pause = min(max(2 * self._pause, self._gap, wait, SHORTEST_PAUSE), LONGEST_PAUSE)
        self.opens_at = now + self._pause

    def _excuse(self, sent: Sent, *, is_rate_limit: bool) -> bool:
        """Return whether a refusal is put down to chance, which two in a row never are."""
        is_lone, self._last_refused = abs(sent.number - self._last_refused) > 1, sent.number
        if is_rate_limit and not self._pause and self._gap > self._spacing:
            self._is_erratic = True
        if self._excuses < 1 or not is_lone or (is_rate_limit and not self._is_erratic):
            return False
        self._excuses -= 1
        return True

    def _is_measured(self) -> bool:
        replies = len(self._rate) / self._patience
        # The first search must be quick. Later ones can afford to be sure.
        if replies < max(FEWEST_REPLIES, self.limit // 2) * (2 if self._rested_at else 1):
            return False
        return replies >= min(MOST_ROUNDS * self.limit, MOST_REPLIES) or self._rate.error < ERROR

    def _judge(self) -> None:
        rate, self._rate = self._rate, Rate()
        if self._rest:
            has_slowed = self._earlier and rate.slowness > SLOWED * self._earlier.slowness
            self._earlier, self._rest = rate, self._rest - 1
            if has_slowed or not self._rest:
                self._begin_search()
        elif self.limit < self._most and (not self._earlier or rate.gains_on(self._earlier)):
            self._has_gained, self._earlier = bool(self._earlier), rate
            self._set(min(2 * self.limit, self._most))
        elif self._has_gained or self.limit <= 2 * self._slots or self.limit == self._most:
            self._begin_rest()
        else:  # even the search's first limit was more than the server can use
            self._begin_search()

    def _begin_search(self) -> None:
        self._earlier, self._rest, self._has_gained = Rate(), 0, False
        self._set(max(self._slots, self.limit // 4))

    def _begin_rest(self) -> None:
        longer = min(2 * self._rested_for, LONGEST_REST)
        self._rest = longer if self.limit == self._rested_at else SHORTEST_REST
        self._earlier, self._rested_at, self._rested_for = Rate(), self.limit, self._rest

    def _set(self, limit: int) -> None:
        self.limit, self.step, self._rate = limit, self.step + 1, Rate()
