"""Logs of one model each, as tables and as evaluation tools write them, against known answers."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import command

from llm_lattice_tui import fit
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.inputs import LOG, DataFile
from llm_lattice_tui.kinds.committee.votes.inspect_logs import zipfile

SHARED = Path(__file__).parents[3] / "shared" / "logs"
QUESTIONS = range(40)
# Whether each model is right on a question. Two are wrong together on 0, 4, 5 and 20.
RIGHT = {"ann": lambda n: n % 5 > 0, "bob": lambda n: n % 4 > 0, "cy": lambda n: n > 5}
TRUTH = {"ann": 0.8, "bob": 0.75, "cy": 0.85}
VOTE = 0.9
TIME = "2025-01-02T03-04-05.678901"
FRUIT = ["pear", "plum", "fig", "lime"]


def said(model, n):
    return 100 + n if RIGHT[model](n) else 900 + n


def accuracies(result):
    return {each["name"]: each["accuracy"] for each in result.panel["agents"]}


def warned(result, code):
    return " ".join(each["message"] for each in result.warnings if each["code"] == code)


def table(model):
    rows = [(f"q{n}", f"What is {n} + 100?", 100 + n, said(model, n)) for n in QUESTIONS]
    return pl.DataFrame(rows, ["id", "question", "gold", "prediction"], orient="row")


def tables(folder, change=lambda frame, model: frame):
    for seed, model in enumerate(RIGHT):
        frame = change(table(model), model).sample(fraction=1, shuffle=True, seed=seed)
        frame.write_csv(folder / f"{model}.csv")
    return sorted(folder.glob("*.csv"))


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    "change",
    [
        lambda frame, model: frame,
        lambda frame, model: frame.drop("id"),
        lambda frame, model: frame.drop("id") if model == "bob" else frame,
        lambda frame, model: frame.drop("question").rename({"prediction": model}),
        lambda frame, model: frame.with_columns(model=pl.lit(model)),
        lambda frame, model: frame.with_columns(
            response=pl.format("With 7 and 100, I make it {}.", "prediction"), tokens=12
        ).drop("prediction"),
    ],
)
def test_tables_are_joined_whatever_their_order(change, tmp_path):
    for files in (tables(tmp_path, change), tmp_path):
        result = fit(files)
        assert (accuracies(result), result.panel["vote"]) == (TRUTH, VOTE)


def test_whole_logs_stay_apart_and_options_reach_the_joined_one(tmp_path):
    files = tables(tmp_path, lambda frame, _: frame.rename({"prediction": "mine", "gold": "key"}))
    columns = {"gold": "key", "answer": "mine", "agents": "ann,cy"}
    assert accuracies(fit(files, columns=columns)) == {"ann": 0.8, "cy": 0.85}
    tables(tmp_path)
    (tmp_path / "whole.csv").write_text("gold,x,y\nA,A,B\nB,B,B\n")
    assert [*map(accuracies, fit(tmp_path))] == [{"x": 1, "y": 0.5}, TRUTH]


def test_files_of_one_model_get_names_of_their_own(tmp_path):
    tables(tmp_path, lambda frame, _: frame.with_columns(model=pl.lit("m")))
    assert accuracies(fit(tmp_path)) == {f"m ({name})": value for name, value in TRUTH.items()}
    for model in RIGHT:
        (tmp_path / model).mkdir()
        table(model).write_csv(tmp_path / model / "answers.csv")
    assert accuracies(fit(tmp_path.glob("*/answers.csv"))) == TRUTH


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.col("id") + "x", r"ann.csv: it shares no question with .*bob.csv"),
        (
            pl.col("gold").replace(103, 7),
            r'bob.csv, line 5: gold is "7", but "103" on line 5 of ann.csv',
        ),
        (pl.col("question").reverse(), r'bob.csv, line 2: the id "q0" is .* line 2 of .*ann.csv'),
        (pl.col("prediction").alias("response"), "--column answer=response if"),
    ],
)
def test_logs_that_do_not_belong_together_are_refused(change, cause, tmp_path):
    files = [tmp_path / "ann.csv", tmp_path / "bob.csv"]
    table("ann").write_csv(files[0])
    table("bob").with_columns(change).write_csv(files[1])
    with pytest.raises(InputError, match=cause):
        fit(files[1] if "answer=" in cause else files)


def test_rows_are_never_joined_by_their_order(tmp_path):
    files = tables(tmp_path, lambda frame, _: frame.drop("id", "question"))
    with pytest.raises(InputError, match="no column question or id"):
        fit(files)


def test_one_agent_has_an_accuracy_and_no_vote(tmp_path, capsys):
    path = tables(tmp_path)[0]
    panel = (result := fit(path)).panel
    assert (accuracies(result), panel["single"]) == ({"ann": 0.8}, 0.8)
    for name in ("vote", "verdict", "kappa", "early_stop", "gain_over_best_single", "unanimous"):
        assert panel[name] is None
    assert "One agent makes no vote" in command(capsys, "fit", path).out
    gates = {"single>0.5": 0, "vote>0.1": 3, "same": 3, "undecided": 3, "early_stop>0.1": 3}
    assert {each: command(capsys, "fit", path, "--require", each).status for each in gates} == gates


def sample(model, n, epoch=1, **changes):
    """A sample as Inspect's EvalSample has it."""
    parts = [
        {"type": "reasoning", "reasoning": "Answer: 1"},
        {"type": "text", "text": "attachment://r"},
    ]
    return {
        "id": n,
        "epoch": epoch,
        "input": [{"role": "system", "content": model}, {"role": "user", "content": f"{n} + 100?"}],
        "target": str(100 + n),
        "output": {"choices": [{"message": {"content": parts}, "stop_reason": "stop"}]},
        "scores": {"match": {"value": "C" if RIGHT[model](n) else "I"}},
        "attachments": {"r": f"I add {n} and 100.\nANSWER: {said(model, n)}"},
    } | changes


def inspect_log(path, model, samples, task="sums", compression=zipfile.ZIP_ZSTANDARD):
    about = {"task": task, "task_id": path.stem, "model": model}
    header = {"version": 2, "status": "success", "eval": about}
    if path.suffix == ".json":
        path.write_text(json.dumps(header | {"samples": samples}, indent=2))
        return path
    with zipfile.ZipFile(path, "w", compression) as archive:
        for each in samples:
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        archive.writestr("header.json", json.dumps(header))
    return path


@pytest.mark.slow
def test_models_of_inspect_are_joined_task_by_task(tmp_path, capsys):
    for model, name in zip(RIGHT, ["1.eval", "2.json", "3.eval"], strict=True):
        inspect_log(tmp_path / name, model, [sample(model, n) for n in QUESTIONS])
    (tmp_path / "logs.json").write_text('{"1.eval": {"eval": {"task_id": "1"}}}')
    result = fit(tmp_path)
    assert (result.name, accuracies(result), result.panel["vote"]) == ("sums", TRUTH, VOTE)
    assert not warned(result, "own-scores") + warned(result, "left-out")
    gates = {"vote>0.7": 0, "early_stop>0.7": 0, "vote>0.9": 3, "kappa>0": 3}
    for condition, status in gates.items():
        assert command(capsys, "fit", tmp_path, "--require", condition).status == status
    assert DataFile.of(tmp_path / "1.eval", Progress()).certain.way == LOG
    assert DataFile.of(tmp_path / "2.json", Progress()).likely[0] == LOG
    other = inspect_log(
        tmp_path / "4.eval", "ann", [sample("ann", 1)], "more", zipfile.ZIP_DEFLATED
    )
    assert [each.name for each in fit(tmp_path)] == ["sums", "more"]
    with pytest.raises(InputError, match="share no questions"):
        fit([tmp_path / "1.eval", other])


def test_epochs_are_agents_and_errors_are_left_out(tmp_path):
    samples = [
        sample(model, n, epoch, input=f"{n} + 100?")
        for epoch, model in enumerate(RIGHT, start=1)
        for n in QUESTIONS
    ]
    samples[0] |= {"error": {"message": "429"}, "output": {"choices": []}, "scores": {}}
    result = fit(inspect_log(tmp_path / "log.eval", "m", samples))
    assert accuracies(result) == {"m epoch 1": 32 / 39, "m epoch 2": 0.75, "m epoch 3": 0.85}
    assert "1 sample of log.eval" in warned(result, "incomplete-log")


def test_choices_that_each_run_shuffled_are_put_in_one_order(tmp_path):
    rng = np.random.default_rng(0)
    for model in RIGHT:
        samples = []
        for n in QUESTIONS:
            order = rng.permutation(FRUIT).tolist()
            letters = dict(zip(order, "ABCD", strict=True))
            answer = FRUIT[(n + (not RIGHT[model](n))) % 4]
            output = {
                "completion": f"It is the {answer}." if n % 2 else f"ANSWER: {letters[answer]}"
            }
            samples.append(
                sample(model, n, choices=order, target=letters[FRUIT[n % 4]], output=output)
            )
        inspect_log(tmp_path / f"{model}.eval", model, samples)
    result = fit(tmp_path)
    assert (accuracies(result), result.panel["vote"]) == (TRUTH, VOTE)
    assert result.panel["wrong_when_unanimous"] == 1 / 22


def test_a_letter_that_the_solver_did_not_unshuffle_is_unusable(tmp_path):
    scores = {"choice": {"value": None, "explanation": "Choices were shuffled before"}}
    samples = [
        sample("ann", n, choices=FRUIT, target="B", scores=scores, output={"completion": reply})
        for n, reply in enumerate(["ANSWER: B", "ANSWER: C", "I choose B."])
    ]
    assert accuracies(fit(inspect_log(tmp_path / "a.eval", "m", samples))) == {"m": 1 / 3}


def test_any_of_several_targets_is_right(tmp_path):
    replies = ["Mumbai", "Bombay.", "It is on the coast.\nAnswer: bombay", "Mumbai"]
    targets = [["Mumbai", "Bombay"]] * 3 + [["Chennai", "Madras"]]
    samples = [
        sample("ann", n, target=targets[n], output={"completion": reply}, scores={})
        for n, reply in enumerate(replies)
    ]
    assert accuracies(fit(inspect_log(tmp_path / "a.json", "m", samples))) == {"m": 0.75}


def test_a_logs_own_scores_are_never_contradicted_in_silence(tmp_path, capsys):
    def marked_wrong(count):
        samples = [sample("ann", n) for n in QUESTIONS]
        for each in samples[:count]:
            each["scores"]["match"]["value"] = "I"
        return inspect_log(tmp_path / "a.eval", "m", samples)

    result = fit(path := marked_wrong(2))
    assert "match gives 77.5%, not 80.0%, to m" in warned(result, "own-scores")
    assert command(capsys, "fit", path, "--require", "single>0.63").status == 3
    assert (
        command(capsys, "fit", path, "--require", "single>0.63", "--column", "score=").status == 0
    )
    with pytest.raises(InputError, match=r"40.0%, not 80.0%.*--column score=match if"):
        fit(path := marked_wrong(20))
    assert accuracies(fit(path, columns={"score": "match"})) == {"m": 0.4}
    assert accuracies(fit(path, columns={"score": ""})) == {"m": 0.8}
    with pytest.raises(InputError, match=r'sample 0: no score "f1".* it has match'):
        fit(path, columns={"score": "f1"})


def test_replies_that_only_a_grader_can_score_take_its_scores(tmp_path):
    samples = [sample("ann", n, target=f"Explains carry number {n}") for n in QUESTIONS]
    with pytest.raises(InputError, match="--column score=match"):
        fit(path := inspect_log(tmp_path / "a.eval", "m", samples))
    assert accuracies(fit(path, columns={"score": "match"})) == {"m": 0.8}


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([], "holds no samples"),
        ([sample("ann", 1, target="")], "sample 1 has no target"),
        ([sample("ann", 1, input=7)], "sample 1 is not as Inspect writes it"),
        ([sample("ann", 1, choices=FRUIT, target=["A", "C"])], "several choices at once"),
    ],
)
def test_a_fault_in_a_log_of_inspect_is_named(samples, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        fit(inspect_log(tmp_path / "a.eval", "m", samples))


def test_a_cut_archive_and_a_copy_are_refused(tmp_path):
    paths = [inspect_log(tmp_path / name, "m", [sample("ann", 1)]) for name in ("a.eval", "a.json")]
    with pytest.raises(InputError, match="a copy or a retry"):
        fit(paths)
    paths[0].write_bytes(paths[0].read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged or cut short"):
        fit(paths[0])


@pytest.mark.skipif(not SHARED.exists(), reason="the public logs are not beside the checkout")
def test_the_logs_that_inspect_wrote():
    for suffix, truth in ((".eval", 0.8), (".json", 2 / 3)):
        result = fit(SHARED / f"inspect-popularity{suffix}")
        assert accuracies(result) == {"openai/gpt-4o-mini": truth}


def harness_log(folder, lines, task="sums"):
    folder.mkdir(exist_ok=True)
    path = folder / f"samples_{task}_{TIME}.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def generated(n, models, name="flexible-extract"):
    """A line as the harness writes it. The strict filter finds no answer in these replies."""
    return {
        "doc_id": n,
        "doc": {"question": f"{n} + 100?"},
        "target": f"{n} + 100 = <<{n}+100={n + 100}>>{n + 100}\n#### {n + 100}",
        "arguments": {"gen_args_0": {"arg_0": f"Q: {n} + 100?", "arg_1": {"until": ["Q:"]}}},
        "resps": [[f"{n} and 100 make {said(model, n)}." for model in models]],
        "filtered_resps": ["[invalid]"],
        "filter": name,
        "metrics": ["exact_match"],
        "exact_match": float(name != "strict-match" and RIGHT[models[0]](n)),
    }


def test_generated_samples_with_two_filters(tmp_path):
    for model in RIGHT:
        filters = ("strict-match", "flexible-extract")
        lines = [generated(n, [model], name) for name in filters for n in QUESTIONS]
        harness_log(tmp_path / f"org__{model}", lines)
    results = {"results": {"sums": {}}, "model_name": "Ann"}
    (tmp_path / "org__ann" / f"results_{TIME}.json").write_text(json.dumps(results))
    result = fit(tmp_path)
    assert accuracies(result) == {"Ann": 0.8, "org/bob": 0.75, "org/cy": 0.85}
    assert (result.panel["vote"], result.left_out) == (VOTE, [])
    assert not warned(result, "own-scores")


def test_repeats_are_agents(tmp_path):
    result = fit(harness_log(tmp_path / "m", [generated(n, [*RIGHT]) for n in QUESTIONS]))
    assert accuracies(result) == {"m repeat 1": 0.8, "m repeat 2": 0.75, "m repeat 3": 0.85}


def ranked(n, model, choices, target):
    # As texts, "-10.5" would sort below "-9.5" and above "-1.5".
    gold = n % len(choices)
    picked = (gold + (not RIGHT[model](n))) % len(choices)
    odds = [["-9.5" if at == picked else "-10.5", "False"] for at in range(len(choices))]
    requests = [{"arg_0": f"Q{n}", "arg_1": f" {text}"} for text in choices]
    return {
        "doc_id": n,
        "doc": {"question": f"Q{n}"},
        "target": str(target(gold)),
        "arguments": {f"gen_args_{at}": each for at, each in enumerate(requests)},
        "resps": [[each] for each in odds],
        "filtered_resps": odds,
        "acc": float(picked == gold),
    }


@pytest.mark.parametrize(
    ("choices", "target"),
    [
        (FRUIT, lambda gold: gold),
        (FRUIT, lambda gold: [gold]),
        (FRUIT, lambda gold: FRUIT[gold]),
        ([3, 2, 1, 0], lambda gold: 3 - gold),
        (["was late.", "was late."], lambda gold: "was late."),
    ],
)
def test_the_likeliest_choice_is_the_answer(choices, target, tmp_path):
    for model in RIGHT:
        harness_log(tmp_path / model, [ranked(n, model, choices, target) for n in QUESTIONS])
    result = fit(tmp_path)
    assert (accuracies(result), result.panel["vote"]) == (TRUTH, VOTE)


def test_samples_without_answers_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 1: only tasks of generate_until"):
        fit(harness_log(tmp_path, [ranked(1, "ann", ["word"], str)]))
    with pytest.raises(InputError, match='"9" of line 1 is not one choice'):
        fit(harness_log(tmp_path, [ranked(1, "ann", FRUIT, lambda _: 9)]))
