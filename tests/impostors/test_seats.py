"""Seatless: a member who would be absent at some size is an error, and a count gives seats."""

import pytest
import tomli_w
from fake_committee import design, install, questions_file
from helpers import command

from llm_lattice_tui import load, run
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.preset.member import places_of

SEATLESS = [{"name": "liar", "share": 0.14, "system": "Lie."}, {"name": "honest"}]


def network(member, **settings):
    return {
        "name": "net",
        "agent": {"rule": "ising"},
        "member": member,
        "network": {"shape": "ring", **settings},
        "run": {"temperatures": [1.0], "replicas": 1, "sweeps": 4},
    }


def counts(*numbers):
    return [{"name": f"m{at}"} | ({"count": n} if n else {}) for at, n in enumerate(numbers)]


@pytest.fixture
def quiz(server, tmp_path):
    install(server)
    return questions_file(tmp_path, 3)


def test_a_member_without_a_seat_at_one_size_stops_the_study(quiz, server, tmp_path, capsys):
    for data in (design(quiz, member=SEATLESS, sizes=[3, 7]), network(SEATLESS, sizes=[3, 70])):
        (preset := tmp_path / "mixed.toml").write_text(tomli_w.dumps(data))
        ran = command(capsys, "run", preset)
        assert ran.status == 2
        assert "at the size 3, the member liar gets no seat" in " ".join(ran.err.split())
        # A folder of version 0.2 may hold this preset, and must still open.
        assert build_preset(data, {}, "folder").sizes[0] == 3
    assert not server.requests


def test_the_live_screen_offers_no_such_size(quiz):
    def sizes(data, **view):
        return open_session(build_preset(data | {"view": view}, {}, "live"), []).sizes

    assert sizes(design(quiz, member=SEATLESS, sizes=[7])) == [5, 7, 9, 15, 25]
    assert sizes(design(quiz, member=counts(1, 3))) == [4]
    assert min(sizes(network(counts(20, None), sizes=[50]))) == 30
    with pytest.raises(InputError, match=r"liar gets no seat .* view\.size"):
        sizes(design(quiz, member=SEATLESS, sizes=[7]), size=3)


def test_a_count_holds_at_every_size(quiz):
    study = run(design(quiz, replicas=1, member=counts(1, None), sizes=[3, 7], rounds=0))
    seated = load(study.path).answers.filter(arm="discussion").unique(["size", "agent"])
    assert sorted(seated.group_by("size", "member").len().rows()) == [
        (3, "m0", 1), (3, "m1", 2), (7, "m0", 1), (7, "m1", 6),
    ]  # fmt: skip


def test_shares_divide_what_the_counts_leave(quiz):
    member = [{"name": "a", "share": 0.75}, {"name": "b", "count": 2}, {"name": "c"}]
    preset = build_preset(design(quiz, member=member), {}, "quiz")
    assert places_of(preset.members(), 10) == [6, 2, 2]


def test_counts_alone_give_the_size(quiz):
    assert build_preset(design(quiz, member=counts(1, 3)), {}, "quiz").sizes == [4]
    assert run(network(counts(2, 5))).points["agents"].to_list() == [7]


def test_counts_leave_the_stubborn_their_places():
    study = run(network(counts(2, 6), sizes=[10], stubborn=0.2))
    assert study.points["agents"].to_list() == [10]


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (counts(2, 2), "add up to 4, but there are 3 seats"),
        (counts(4, None), "add up to 4, but there are 3 seats"),
        (counts(1, 1), "add up to 2, but there are 3 seats; leave one member without a count"),
        (counts(3, None), "m1 gets no seat of the 3; lower the counts"),
        ([{"name": "a", "count": 1, "share": 0.5}, {"name": "b"}], "both a share and a count"),
        ([{"name": "a", "count": 1}, {"name": "b", "share": 0.5}], "that the counts leave"),
    ],
)
def test_counts_that_do_not_fit_are_named(member, cause, quiz):
    with pytest.raises(InputError, match=cause):
        run(design(quiz, member=member, sizes=[3, 9]))
