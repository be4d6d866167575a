"""The papers' authors' own files, and whole folders of them."""

import numpy as np
import pytest
from helpers import codes, command

from llm_lattice_tui import fit
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.scores import read_scores

M = (0.92, 0.6, 0.2, 0.0, -0.2, -0.6, -0.92)
HEADER = "m0,count_A,count_B,probability,standard_error\n"
SITES = (
    "step, i,j," + "".join(f"neighbors_states[{n}]," for n in range(4)) + " old_state, new_state\n"
)


def curve(beta, bias=0.0, end=",0.01"):
    ups = [(m, round(500 * (1 + np.tanh(beta * m + bias)))) for m in M]
    return "".join(f"{m},{up}.0,{1000 - up}.0,{up / 1000}{end}\n" for m, up in ups)


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def sites(folder, seed, pulls, field=0.1, flip=1):
    rng = np.random.default_rng(seed)
    spins = rng.choice([-1, 1], (2000, 4))
    after = flip * np.where(rng.random(2000) < (1 + np.tanh(spins @ pulls + field)) / 2, 1, -1)
    words = np.where(np.column_stack([spins, after, after]) > 0, "yes", "no")
    name = f"site-updates__seed-{seed}_model-toy-1b_size-10_temp-0.5_prompt-nr1.csv"
    return save(folder / name, SITES + "".join(f"0,0,0,{','.join(row)}\n" for row in words))


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for size in (10, 20):
        folder = root / "ann" / "results_batched_vllm" / f"N={size}"
        save(folder / f"transition_prob_{size}_0.2_green tea.txt", HEADER + curve(3, 0.4))
    save(folder / "transition_prob_20_0.2_cats.txt", HEADER + "1,0,0,nan,nan\n" + curve(0.5))
    save(folder / "transition_prob_20_0.2_dogs.txt", HEADER + "0.5,ten,1,0.9,0.1\n")
    save(root / "bob" / "results" / "transition_prob_20_opinions_green_tea.txt", curve(2))
    save(root / "bob" / "vary_prompt" / "a_vs_b" / "T0.5_N20_pv1.txt", HEADER + curve(4))
    save(root / "bob" / "hysteresis.txt", "stubborn,m\n1,0.5\n")
    save(root / ".hidden" / "junk.csv", "")
    return root


def test_a_tree_is_read_by_model_topic_and_size(tree):
    fits = {(each.model, each.topic): each for each in fit(tree)}
    assert {key: each.majority_force["size"].to_list() for key, each in fits.items()} == {
        ("ann", "green tea"): [10, 20],
        ("ann", "cats"): [20],
        ("bob", "green tea"): [20],
        ("bob", "a vs b (pv1)"): [20],
    }
    tea = fits["ann", "green tea"]
    for row in tea.majority_force.iter_rows(named=True):
        assert (row["beta_with_bias"], row["bias"]) == pytest.approx((3, 0.4), abs=0.02)
    along, against = tea.tipping["agents"].to_list()[2:]
    assert 0 < along < against
    assert "cats.txt, line 2: no replies" in fits["ann", "cats"].warnings[0]["message"]
    bad, other = (each["message"] for each in tea.left_out)
    assert 'dogs.txt, line 2: n_up = "ten"' in bad
    assert "hysteresis.txt" in other


@pytest.mark.slow
def test_many_curves_have_one_short_answer_and_a_page(tree, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    shown = command(capsys, "fit", tree, "--html", tmp_path / "page.html").out
    assert len(shown.splitlines()) <= 40
    assert "5 adoption curves  2 models · 3 topics · 2 sizes" in shown
    assert "dogs.txt, line 2" in shown
    assert "bob · green tea" in (tmp_path / "page.html").read_text()


def test_a_copy_counts_once_and_other_experiments_stay_apart(tmp_path):
    name = "transition_prob_20_0.2_toy_k_z.txt"
    alone = fit(save(tmp_path / "plain" / name, curve(2, end="")))
    save(tmp_path / "copy" / name, curve(2, end=""))
    assert fit(tmp_path).majority_force.equals(alone.majority_force)
    save(tmp_path / "shuffled" / name, curve(1, end=""))
    betas = {each.name: round(each.majority_force["beta"][0], 1) for each in fit(tmp_path)}
    assert betas == {"toy (copy)": 2, "toy (shuffled)": 1}


@pytest.mark.parametrize(
    "text",
    [
        curve(2, end=",0.01,"),
        curve(2).replace(",", ";").replace(".", ","),
        curve(2).replace(",", "\t"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in curve(2).splitlines()),
    ],
)
def test_a_curve_without_a_header_as_a_spreadsheet_saves_it(tmp_path, text):
    found = fit(save(tmp_path / "transition_prob_6_opinions_tea.TXT", text))
    assert found.majority_force.select("size", "beta").row(0) == pytest.approx((6, 2), abs=0.01)


def test_a_folder_with_nothing_to_fit_names_the_cause(tmp_path):
    with pytest.raises(InputError, match="holds no file"):
        fit(tmp_path)
    save(tmp_path / "transition_prob_20_0.2_toy.txt", "0.5,0,0,0.0\n")
    with pytest.raises(InputError, match="no rows with replies"):
        fit(tmp_path)


def test_the_lattice_authors_log_gives_a_coupling_for_each_place(tmp_path):
    pulls = [1.2, 0.1, 0.2, 0.3]
    found = fit(sites(tmp_path, 1, pulls))
    (row,) = found.couplings.to_dicts()
    assert (found.model, row["size"], row["temperature"]) == ("toy-1b", 10, 0.5)
    assert np.abs((np.array(row["J_by_position"]) - pulls) / row["J_by_position_err"]).max() < 3
    assert "ignored-column" not in codes(found)
    assert fit(sites(tmp_path, 2, [3, 0.3, 0.3, 0.3])).couplings["verdict"][0] != "cooperative"


def test_runs_whose_replies_may_be_flipped_are_not_pooled_with_the_rest(tmp_path):
    for seed, flip in enumerate([1, -1, 1]):
        sites(tmp_path, seed, [0.3] * 4, flip=flip)
    plain, flipped = fit(tmp_path)
    assert plain.couplings["updates"][0] == 4000
    assert plain.couplings["J"][0] == pytest.approx(0.3, abs=3 * plain.couplings["J_err"][0])
    assert "hidden-flip" in codes(flipped)


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        (
            "# Scores\n\n| Model | MMLU |\n|:--|:-:|\n| [a](x) | 60.1 |\n|b|**70**|\n\nMore.\n",
            {},
        ),
        ("Model | MMLU\n--- | ---\na | 60.1\nb | 70\n", {}),
        (
            "Model,MMLU,Cutoff,Licence\na,60.1,2021/9,open\nb,70,-,closed\n",
            {"cutoff": "dates", "licence": "not numbers"},
        ),
    ],
)
def test_scores_from_a_readme_or_a_leaderboard(tmp_path, text, left_out):
    scores = read_scores(save(tmp_path / "scores.md", text))
    assert (scores.columns, scores.left_out) == ({"mmlu": {"a": 60.1, "b": 70}}, left_out)


@pytest.mark.slow
def test_figures_of_every_kind_of_file(tmp_path, capsys):
    sites(tmp_path / "in", 1, [0.3] * 4)
    save(tmp_path / "in" / "votes.csv", "gold,ann,bob\nA,A,B\nB,B,B\nA,B,A\n")
    command(capsys, "fit", tmp_path / "in", "--figures", tmp_path / "out")
    written = {f"{path.parent.name}/{path.stem}" for path in (tmp_path / "out").rglob("*.png")}
    assert written == {"toy-1b/adoption", "toy-1b/places", "votes/agents"}
