"""The four modes, against a toy model whose policy is known."""

import json

import numpy as np
import polars as pl
import pytest
from exact import PATTERNS, linear_table, stationary_moments
from fake_server import CHECKS, COUPLINGS, FIELD, neighbours, toy_reply, toy_tokens
from helpers import TOY, assert_within, codes, study

from llm_lattice_tui import run
from llm_lattice_tui.agents.usable import MAX_TRIES
from llm_lattice_tui.errors import InputError, LatticeError, ServerError, UnusableReplies
from llm_lattice_tui.llm.faults import STREAK
from llm_lattice_tui.llm.retries import ATTEMPTS

LOGPROBS, SAMPLED, LIVE = (TOY | {"mode": mode} for mode in ("logprobs", "sampled", "live"))


def toy_table(temperature):
    return np.array(linear_table(np.divide(COUPLINGS, temperature), FIELD / temperature))


def toy_invalid(temperature):
    pull = (FIELD + np.dot(PATTERNS, COUPLINGS)) / temperature
    other = np.exp(-2 / temperature)
    return other / (other + 2 * np.cosh(pull) * (1 + np.exp(-1 / temperature)))


def manifest(result):
    return json.loads((result.path / "study.json").read_text())


def test_logprobs_give_every_temperature_from_sixteen_calls(server):
    result = study(LOGPROBS, temperatures=[0.1, 1, 3])
    assert result.calls == len(server.requests) == 16
    assert (result.source, result.mode) == ("measured policy", "logprobs")
    for (temperature,), policy in result.policy.group_by("temperature"):
        assert policy["p_up"].to_numpy() == pytest.approx(toy_table(temperature))
        assert policy["p_invalid"].to_numpy() == pytest.approx(toy_invalid(temperature))


def test_spellings_are_added_up_after_tempering(server):
    server.tokens = lambda _: [("no", np.log(0.4)), ("yes", np.log(0.3)), ("Yes", np.log(0.3))]
    server.reply = lambda *_: "no"
    policy = study(LOGPROBS, temperatures=[0, 0.5]).policy.filter(pattern=0)
    assert policy["p_up"].to_list() == pytest.approx([0, 0.18 / 0.34])


def test_the_pinned_sampler_and_the_servers_own(server):
    study(SAMPLED | {"samples": 3, "max_tokens": 5}, prompt={"system": "Be brief."})
    sent = server.requests[0]
    assert sent["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (sent["think"], sent["truncate"]) == (False, False)
    assert sent["options"] | {"seed": 0} == {
        "top_k": 20,
        "top_p": 1,
        "min_p": 0,
        "repeat_penalty": 1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "temperature": 1,
        "num_predict": 5,
        "seed": 0,
    }
    seeds = [request["options"]["seed"] for request in server.requests]
    assert len(set(seeds)) == 48
    assert all(0 <= seed < 2**31 for seed in seeds)

    study(SAMPLED | {"samples": 3, "sampler": "server", "think": True, "options": {"min_p": 0.1}})
    assert server.requests[-1]["options"].keys() == {"temperature", "seed", "num_predict", "min_p"}
    assert server.requests[-1]["think"]


@pytest.mark.slow
def test_a_sampled_policy_is_within_its_binomial_errors(server):
    result = study(SAMPLED | {"samples": 100})
    p, policy = toy_table(1), result.policy
    usable = 100 * (1 - policy["p_invalid"].to_numpy())
    assert np.all(abs(policy["p_up"].to_numpy() - p) < 4 * np.sqrt(p * (1 - p) / usable))
    assert (result.calls, policy["samples"].to_list()) == (1600 + CHECKS, [100] * 16)


@pytest.mark.slow
def test_auto_takes_logprobs_after_a_check_and_the_cache_serves_a_second_study(server, tmp_path):
    first = run("paper-llama", model="toy", set={"lattice.sizes": [4]})
    assert (first.mode, first.calls) == ("logprobs", 112 + CHECKS)
    assert "96 live replies agree" in manifest(first)["reason"]
    second = run("paper-llama", model="toy", set={"lattice.sizes": [4]}, out=tmp_path / "again")
    assert (second.calls, len(server.requests)) == (0, 112 + CHECKS)
    assert second.runs.equals(first.runs)


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("change", ["digest", "version", "system", "options"])
def test_the_cache_misses_when_the_answers_could_differ(server, tmp_path, change):
    study(LOGPROBS)
    agent, prompt = LOGPROBS, {}
    if change == "digest":
        server.models["toy:latest"] = "b" * 64
    elif change == "version":
        server.version = "0.33.0"
    elif change == "system":
        prompt = {"system": "Hello."}
    else:
        agent = LOGPROBS | {"options": {"num_gpu": 0}}
    assert study(agent, prompt=prompt, out=tmp_path / "second").calls == 16


def test_a_larger_context_keeps_the_cache_and_the_folder(server):
    first = study(LOGPROBS)
    again = study(LOGPROBS | {"options": {"num_ctx": 8192}}, [4, 6])
    assert (again.path, len(server.requests)) == (first.path, 16)


def test_a_damaged_cache_entry_is_measured_again(server, home, tmp_path):
    first = study(LOGPROBS)
    (cache,) = (home / "cache").rglob("*.journal")
    cache.write_bytes(cache.read_bytes().replace(b"-2.", b"-3.", 1)[:-9])
    second = study(LOGPROBS, out=tmp_path / "second")
    assert second.calls == 2
    assert second.policy.equals(first.policy)


def contrary(prompt, options):
    reply = toy_reply(prompt, options)
    return reply if not options["temperature"] else "no" if "es" in reply else "yes"


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("agent", "fake", "reason"),
    [
        ({"sampler": "server"}, {}, "server's own sampler"),
        ({"options": {"repeat_penalty": 1.1}}, {}, "repeat_penalty"),
        ({}, {"tokens": None}, "no log-probabilities"),
        ({}, {"tokens": lambda prompt: [("[", -0.1), *toy_tokens(prompt)]}, "no one token decides"),
        ({}, {"reply": contrary}, "disagree"),
    ],
)
def test_auto_samples_where_logprobs_are_not_valid_and_says_why(server, agent, fake, reason):
    vars(server).update(fake)
    result = study(TOY | agent | {"samples": 5})
    assert result.mode == "sampled"
    assert reason in manifest(result)["reason"]


PROTOCOLS = [
    {"on_invalid": "retry"},
    {"on_invalid": "keep", "order": "shuffled"},
    {"on_invalid": "second-label", "shuffle_labels": True},
    {"on_invalid": "second-label"},
]


def effective(prompt, temperature):
    """P(+1) by [pattern, own state], worked out the long way."""
    p, invalid, table = toy_table(temperature), toy_invalid(temperature), np.zeros((16, 2))
    for (index, spins), own in ((each, own) for each in enumerate(PATTERNS) for own in (0, 1)):
        orders = [s for s in PATTERNS if sum(s) == sum(spins)] if "order" in prompt else [spins]
        chances = []
        for order, swap in (
            (o, s) for o in orders for s in (1, -1)[: 1 + ("shuffle_labels" in prompt)]
        ):
            shown = PATTERNS.index(tuple(swap * spin for spin in order))
            up = p[shown] if swap > 0 else 1 - p[shown]
            default = {"retry": up, "keep": own, "second-label": swap < 0}[prompt["on_invalid"]]
            chances.append((1 - invalid[shown]) * up + invalid[shown] * default)
        table[index, own] = np.mean(chances)
    return table


@pytest.mark.slow(after=2)
@pytest.mark.parametrize("prompt", PROTOCOLS)
def test_compiled_shuffles_and_unusable_replies_agree_with_enumeration(server, prompt):
    keys = {"sweeps": 50_000, "burn_in": 0.01, "replicas": 12, "flip": "none"}
    result = study(LOGPROBS, [3], [1.5], prompt=prompt, **keys)
    point = result.points.row(0, named=True)
    for name, exact in stationary_moments(3, effective(prompt, 1.5)).items():
        assert_within(point, name, exact)
    assert toy_invalid(1.5).min() < point["invalid"] < toy_invalid(1.5).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt", "flip"), [*zip(PROTOCOLS, ["relabel", "reply"] * 2, strict=True)]
)
def test_live_updates_follow_the_same_table(server, prompt, flip):
    result = study(LIVE, [4], [0.5], prompt=prompt, flip=flip, replicas=2, sweeps=30)
    counts, table = result.counts, effective(prompt, 0.5)
    p = table[counts["pattern"], (counts["before"] + 1) // 2]
    n, n_up = counts["n"].to_numpy(), counts["n_up"].to_numpy()
    for weight in (1, counts["k"].to_numpy(), counts["pattern"].to_numpy() // 8 - 0.5):
        excess, variance = (weight * (n_up - n * p)).sum(), (weight**2 * n * p * (1 - p)).sum()
        assert abs(excess) < 4 * variance**0.5
    retries = counts["n_invalid"].sum() * (prompt["on_invalid"] == "retry")
    assert result.calls == len(server.requests) == 960 + retries + CHECKS
    assert (result.source, len(result.updates)) == ("live model", 960)


@pytest.mark.parametrize("flip", ["relabel", "reply"])
def test_what_a_flipped_live_agent_sees_and_says(server, flip):
    server.reply = lambda prompt, _: "yes" if neighbours(prompt)[0] > 0 else "no"
    updates = study(LIVE, flip=flip, replicas=2, sweeps=2).updates
    right = 2 * (pl.col("pattern") // 8) - 1
    said = pl.when(pl.col("reply") == "yes").then(1).otherwise(-1)
    seen = right * pl.col("sector") if flip == "relabel" else right
    assert (
        updates.select((said == seen) & (pl.col("after") == said * pl.col("sector")))
        .to_series()
        .all()
    )


def test_unusable_replies_are_counted_and_warned_of(server):
    result = study(LOGPROBS, [8], [3], sweeps=500)
    for pattern, n, invalid in (
        result.counts.group_by("pattern").agg(pl.sum("n", "n_invalid")).rows()
    ):
        q = toy_invalid(3)[pattern]
        assert abs(invalid - n * q / (1 - q)) < 4 * (n * q) ** 0.5 / (1 - q)
    assert "invalid-replies" in codes(result)


@pytest.mark.parametrize(("agent", "most"), [(TOY, 65), (SAMPLED, 64), (LIVE, MAX_TRIES)])
def test_a_model_that_will_not_answer_is_refused_after_few_calls(server, agent, most):
    server.reply = lambda *_: "As an AI, I cannot \x1b[31mtell"
    with pytest.raises(UnusableReplies, match=r'toy will not answer.*"As an AI, I cannot \\x1b'):
        study(agent, replicas=1)
    assert len(server.requests) <= most + CHECKS + most // STREAK


def test_a_refused_study_does_not_block_its_folder(server, tmp_path):
    server.reply = lambda *_: "maybe"
    with pytest.raises(UnusableReplies):
        study(TOY, out=tmp_path / "out")
    assert study({"rule": "ising"}, out=tmp_path / "out").status == "done"


def test_one_prompt_without_a_usable_reply_is_named(server):
    server.reply = lambda prompt, _: "hm" if neighbours(prompt) == [1, 1, -1, -1] else "yes"
    with pytest.raises(UnusableReplies, match="yes, yes, no, no"):
        study(SAMPLED | {"samples": 5})


def test_settings_and_servers_that_cannot_work(server, home):
    with pytest.raises(InputError, match=r"ollama pull big:70b.*toy:latest"):
        study({"model": "big:70b"})
    with pytest.raises(InputError, match="did you mean repeat_penalty"):
        study(TOY | {"options": {"repeat_penalti": 1.1}})
    with pytest.raises(InputError, match="own sampler"):
        study(LOGPROBS | {"sampler": "server"})
    assert not home.exists()
    server.tokens = None
    with pytest.raises(LatticeError, match=r"no log-probabilities.*sampled"):
        study(LOGPROBS)


def test_passing_faults_are_retried(server, quick_retries):
    server.faults = [429, 503, "drop", "half", None, "garbage", "undone", 500]
    assert study(LOGPROBS).policy["p_up"].to_numpy() == pytest.approx(toy_table(1))


@pytest.mark.parametrize(
    ("fault", "message", "tries"),
    [
        ("garbage", "not Ollama's API", ATTEMPTS),
        ("half", "dropped the connection", ATTEMPTS),
        ("undone", "broke off", ATTEMPTS),
        (400, "answered 400", 1),
    ],
)
def test_lasting_faults_end_in_a_message(server, quick_retries, fault, message, tries):
    server.faults = [fault] * 20
    with pytest.raises(ServerError, match=message):
        study(LOGPROBS)
    assert 20 - len(server.faults) == tries


def test_a_folders_recording_replays_its_study_without_the_server(server):
    prompt = {"template": "Say yes or no: {neighbours}"}
    measured = study(SAMPLED | {"samples": 10}, prompt=prompt)
    recording = {"recording": str(measured.path / "recording.json")}
    replayed = study(recording)
    assert (replayed.source, replayed.model, len(server.requests)) == (
        "recording",
        "toy",
        160 + CHECKS,
    )
    assert replayed.points.equals(measured.points)
    with pytest.raises(InputError, match="measured at T = 1 only"):
        study(recording, temperatures=[2])
    with pytest.raises(InputError, match=r"prompt\.labels is .* but the recording"):
        study(recording, prompt={"labels": ["k", "z"]})
    with pytest.raises(InputError, match=r"agent\.mode is 'live'"):
        study(recording | {"mode": "live"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ("[]", "no format"),
        ('{"format": 1}', "prompt"),
        ('{"format": 99}', "upgrade"),
    ],
)
def test_a_bad_recording_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(InputError, match=f"mine.json.*{message}"):
        study({"recording": str(tmp_path / "mine.json")})
