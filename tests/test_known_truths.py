"""Cases whose truth is known, and on which default settings once printed something else."""

import numpy as np
import pytest
from exact import linear_table
from helpers import TOY, command, preset, settings, study
from impostor import install, quiz, vet

from llm_lattice_tui import fit, run
from llm_lattice_tui.agents.curve import AdoptionCurve, measured_at, opinion
from llm_lattice_tui.agents.policy import K, Policy, logistic
from llm_lattice_tui.agents.prompt_caveats import has_own_template
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.answer import describe_verdicts
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.free import read_beside
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.trial import TRIAL_QUESTIONS
from llm_lattice_tui.kinds.group.chains import exact_time
from llm_lattice_tui.kinds.group.force import fit_force
from llm_lattice_tui.kinds.group.tipping import tipping_of
from llm_lattice_tui.kinds.group.verdict import judge_curve
from llm_lattice_tui.kinds.lattice.answer import Agents
from llm_lattice_tui.kinds.lattice.live import LatticeSession
from llm_lattice_tui.kinds.lattice.verdict import judge_policy
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.preset.prompt import PAPER_TEMPLATE, PromptSettings, Protocol

DEAF = {"rule": "curie-weiss", "beta": 0.0}


def losing(p_up, lost):
    """The tallies of 2,000 replies a prompt, of which a share of the second label is unreadable."""
    shares = np.stack([p_up, (1 - lost) * (1 - p_up), lost * (1 - p_up)], axis=1)
    return Policy.from_tallies(np.rint(2000 * shares).astype(np.int64))


def test_replies_lost_from_one_label_are_not_called_a_bias():
    verdict = judge_policy(losing(logistic(2 * 0.8 * K), lost=0.8))
    assert (verdict.name, verdict.winner) == ("undecided", None)
    assert "cooperative" in verdict.possible
    assert verdict.lean_may_be_loss

    m = opinion(measured_at(50, 21), 50)
    curve = AdoptionCurve(m, losing(np.full(21, 0.5), lost=0.6))
    verdict = judge_curve(fit_force(50, 1.0, curve))
    assert (verdict.name, verdict.winner) == ("undecided", None)
    assert "independent" in verdict.possible


def test_a_bias_that_lost_replies_cannot_explain_stands():
    policy = Policy(np.full(16, 3.0), np.full(16, 0.2))
    verdict = judge_policy(policy)
    assert (verdict.name, verdict.lean_may_be_loss) == ("bias-dominated", False)


@pytest.mark.parametrize(
    ("coupling", "field", "is_told"),
    [(2, 1.2, False), (2, 0, True), (0.9, 0.1, True), (0.3, 3, True)],
)
def test_a_saturated_sample_gives_the_true_uncoupled_order_or_none(coupling, field, is_told):
    ups = np.rint(200 * logistic(2 * (coupling * K + field))).astype(np.int64)
    verdict = judge_policy(Policy.from_tallies(np.stack([ups, 200 - ups, 0 * ups], axis=1)))
    told = Agents(verdict).uncoupled(10**6)
    assert told == (pytest.approx(np.tanh(field), abs=0.05) if is_told else None)
    sentences = describe_verdicts({(None, 1.0): verdict}, ["yes", "no"])
    assert ("if they ignored each other" in sentences[-1]) == is_told


def mumbling(view):
    """An agent with no bias, whose second label is unreadable three times in four."""
    first, second = view.options
    seen = view.peers or [partner for _, partner in view.history]
    m = (seen.count(first) - seen.count(second)) / max(1, len(seen))
    if view.rng.random() < (1 + np.tanh(1.3 * m)) / 2:
        return first
    return second if view.rng.random() < 0.25 else "Hmm, well."


def biased(view):
    """An agent with a strong bias, whose every fifth reply is unreadable."""
    if view.rng.random() < 0.2:
        return "Hmm, well."
    return view.options[0] if view.rng.random() < 0.97 else view.options[1]


RING = {"network": {"shape": "ring", "sizes": [20], "degree": 2}}
CROWDS = {
    "lattice": {"lattice": {"sizes": [4]}},
    "group": {"group": {"sizes": [8]}},
    "live group": {"group": {"sizes": [8]}, "prompt": {"shuffle_labels": False}},
    "network": RING | {"prompt": {"labels": ["yes", "no"]}},
    "game": {"game": {"sizes": [8], "memory": 1}},
}


def conclusion_of(crowd, agent):
    keys = CROWDS[crowd] | {"run": {"temperatures": [1.0], "replicas": 16, "sweeps": 20}}
    mode = {"agent.mode": "live"} if crowd == "live group" else {}
    return run(keys, agent=agent, set=mode).conclusion["text"]


@pytest.mark.slow
@pytest.mark.parametrize("crowd", CROWDS)
def test_a_study_names_lost_replies_beside_a_bias_that_they_explain(crowd):
    text = conclusion_of(crowd, mumbling)
    assert "the loss of unusable replies" in text
    assert "bias picks" not in text
    assert "The bias is shared" not in text
    assert "The agents prefer" not in text


@pytest.mark.slow
@pytest.mark.parametrize("crowd", ["lattice", "live group", "network"])
def test_a_study_does_not_doubt_a_bias_that_lost_replies_cannot_explain(crowd):
    text = conclusion_of(crowd, biased)
    assert "bias picks" in text
    assert "the loss of unusable replies" not in text


@pytest.mark.parametrize("beta", [3, 6])
def test_the_errors_of_a_group_cover_the_interpolation_of_its_curve(beta):
    size, plain = 1000, Protocol()

    def tanh(others_up):
        m = opinion(others_up, size)
        return AdoptionCurve(m, Policy.from_logits(2 * beta * m + 0.4), np.zeros(len(m)))

    whole, measured = tanh(np.arange(size)), tanh(measured_at(size, 5))
    truth, found = (exact_time(each, size, plain, "split") for each in (whole, measured))
    assert 0 < abs(found.value - truth.value) <= found.err + 1e-9
    truth, found = (tipping_of(size, 1.0, each, plain).shares[0] for each in (whole, measured))
    assert found.value != truth.value
    assert found.lower <= truth.value <= found.upper


def test_the_noise_of_a_sampled_policy_is_not_counted_as_entropy(tmp_path):
    # The rule obeys detailed balance, so it produces none.
    table, temperatures = linear_table([0.25] * 4, 0.1), [*map(float, range(1, 21))]
    ups = np.random.default_rng(0).binomial(50, table, (20, 16)).tolist()
    samples = [
        {"temperature": t, "tallies": [(up, 50 - up, 0) for up in own]}
        for t, own in zip(temperatures, np.clip(ups, 1, 49).tolist(), strict=True)
    ]
    member = {"name": "agent", "model": "coin", "mode": "sampled", "system": ""}
    members = [member | {"measured": [{"samples": samples}]}]
    path = tmp_path / "coin.json"
    path.write_text(Recording(prompt=PromptSettings(), provenance={}, members=members).to_json())
    found = study({"recording": str(path)}, [8], temperatures, sweeps=500, replicas=2)
    raw, net = (each["entropy_production"].to_numpy() for each in (found.runs, found.points))
    error = net.std(ddof=1) / np.sqrt(len(net))
    assert abs(net.mean()) < 3 * error < raw.mean()


@pytest.mark.slow
def test_a_rare_revision_is_found_without_rounds_too(server, tmp_path, capsys):
    def revises(view):
        right, wrong = view.letters["right"], view.letters["near"]
        return {right: 0.93, f"{right}|. No, on second thought {wrong}": 0.07}

    install(server, revises)
    # With this seed, two replies to each question show no revision.
    found = vet(
        capsys, quiz(tmp_path, 8), "--rounds", 0, "--set", "run.replicas=1", "--set", "seed=5"
    )
    assert found.study["mode"] == "live"


def test_a_revision_on_questions_that_the_trial_does_not_ask_is_found(server, tmp_path, capsys):
    tried = sorted(range(24), key=lambda number: seeds.seed(1, number + 1))[:TRIAL_QUESTIONS]

    def revises(view):
        right, wrong = view.letters["right"], view.letters["near"]
        share = 0 if view.number in tried else 0.15
        return {right: 1 - share, f"{right}|. No, on second thought {wrong}": share}

    install(server, revises)
    path, small = quiz(tmp_path, 24), ["--rounds", 0, "--size", 1, "--set", "run.replicas=1"]
    assert vet(capsys, path, *small, "--out", tmp_path / "whole").study["mode"] == "live"
    assert vet(capsys, path, *small, "--limit", TRIAL_QUESTIONS).study["mode"] == "logprobs"
    grown = command(capsys, "committee", path, "--model", "toy", *small)
    assert (grown.status, "agent.mode=live" in grown.err) == (2, True)


def test_a_vote_is_refused_if_one_of_its_files_cannot_be_read(tmp_path):
    rows = "".join(f"{n},{'AB'[n % 2]},A\n" for n in range(20))
    for model in "abc":
        (tmp_path / f"{model}.csv").write_text(f"id,answer,gold\n{rows}")
    assert len(fit(tmp_path).panel["agents"]) == 3
    (tmp_path / "c.csv").write_bytes(b"\x00\x01\x02")
    with pytest.raises(InputError, match=r"c\.csv.*may lack an agent"):
        fit(tmp_path)


@pytest.mark.parametrize(
    ("reply", "gold", "answer"),
    [
        ("The answer is 25%.", "0.25", "0.25"),
        ("The answer is 30 percent.", "0.25", "0.3"),
        ("The answer is 25%.", "25", "25"),
        ("The answer is 0.5%.", "0.5", "0.5"),
        ("The answer is 25.", "0.25", "25"),
        ("She gets 4 out of 5.", "4", "4"),
        ("She gets 4 out of 5.", "5", "4"),
        ("She gets 4 out of 5.", "0.8", "0.8"),
        ("She gets 4 out of 5.", None, "4"),
    ],
)
def test_a_share_is_read_as_the_right_answer_is_written(reply, gold, answer):
    assert read_beside(reply, "number", "", gold) == answer


def test_deaf_groups_that_stop_at_unanimity_are_not_said_to_agree(tmp_path, capsys):
    stubborn = study(DEAF, [4], group={"stubborn": 0.25}).conclusion["text"]
    assert "only by chance" in stubborn
    assert "100%" not in stubborn
    out = tmp_path / "scan"
    run(settings(DEAF, [4], group={}), vary={"agent.beta": [0, 0.01, 0.02]}, out=out)
    text = command(capsys, "report", out).out
    assert "The crowd agrees at no value" in text
    # Four coins have a mean |m| of 3/8.
    assert " 0.38" in text or " 0.37" in text


def test_the_default_template_asks_for_the_labels_that_are_set():
    own = preset(TOY, prompt={"labels": ["cat", "dog"]})
    assert own.prompt.template == PAPER_TEMPLATE.replace("yes/no", "cat/dog")
    assert not has_own_template(own)
    assert preset(TOY, prompt={"labels": ["no", "yes"]}).prompt.template == PAPER_TEMPLATE
    given = preset(TOY, prompt={"labels": ["cat", "dog"], "template": PAPER_TEMPLATE})
    assert given.prompt.template == PAPER_TEMPLATE


@pytest.mark.parametrize(("temperature", "is_withheld"), [(0.5, False), (2.0, True)])
def test_the_live_screen_withholds_what_a_study_does(temperature, is_withheld):
    session = LatticeSession(preset({"recording": "smollm2-1.7b"}, [4], [temperature]), [])
    session._prepare(session.controls, Progress())
    snapshot = session.snapshot()
    assert (snapshot.verdict.name == "withheld") == is_withheld
    assert (snapshot.adoption.own is None) == is_withheld
    assert (snapshot.adoption.obstacle == "labels come late") == is_withheld


def test_run_takes_sizes_and_temperatures_and_prints_no_empty_table(tmp_path, capsys):
    brief = ["--size", 4, "--set", "run.sweeps=20", "--set", "run.replicas=2"]
    (found,) = command(capsys, "run", "quick", "-T", 0.5, *brief, "--json").json["studies"]
    assert [(each["size"], each["temperature"]) for each in found["points"]] == [(4, 0.5)]
    ran = command(capsys, "run", "quick", "-T", 2, *brief, "--vary", "lattice.outside_field=[0,1]")
    assert "withheld" in ran.out
    assert "The answers" not in ran.out


def test_a_committee_takes_a_network_s_word_for_its_shape(tmp_path):
    data = {"name": "test", "agent": TOY, "committee": {"questions": str(quiz(tmp_path, 2))}}
    found = build_preset(data, {"committee.shape": "complete"}, "test")
    assert CommitteeSettings.of(found).shape == "all"
