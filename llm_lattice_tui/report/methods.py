"""How a study was made: its provenance, and a paragraph for a paper's methods."""

import json

from llm_lattice_tui import __version__
from llm_lattice_tui.engine.length import AUTO_TAUS
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.lattice.findings import LatticeFindings, steering_of
from llm_lattice_tui.text import counted

FLIPS = {
    "relabel": ", with the labels swapped in prompt and reply in every second one",
    "reply": ", with the reply alone swapped in every second one",
    "none": "",
}
UNUSABLE = {
    "retry": "was asked for again",
    "keep": "left the agent as it was",
    "second-label": "counted as the second label",
}


def provenance(folder: Folder) -> dict[str, str]:
    manifest = folder.manifest
    facts = manifest.model_dump(exclude={"preset", "format"}) | {"folder": folder.path}
    return {
        key.replace("_", " "): json.dumps(value) if isinstance(value, dict | list) else str(value)
        for key, value in facts.items()
        if value not in (None, "", {})
    }


def methods(findings: LatticeFindings) -> str:
    return " ".join([*_agents(findings.folder), *_simulation(findings), *_analysis(findings)])


def group_methods(folder: Folder) -> str:
    preset, run = folder.preset, folder.preset.run
    curve = (
        "At each size the curve was averaged over random arrangements of the list, and "
        "interpolated by a monotone cubic."
    )
    return " ".join(
        [
            *_agents(folder),
            *([curve] if folder.manifest.mode in ("logprobs", "sampled") else []),
            f"We simulated groups of N = {', '.join(map(str, preset.sizes))} agents at T = "
            f"{', '.join(f'{each:g}' for each in run.temperatures)} with llm-lattice {__version__} "
            f"(seed {preset.seed}, {counted(run.replicas, 'replica')}), from the start "
            f"“{run.start}” until consensus or {run.sweeps} sweeps, which censors a run.",
            "At each update a random agent saw all others under fresh random names.",
            "β is the least-squares fit of ½[tanh(βm) + 1], with m over the other agents. Exact "
            "mean times follow from the birth-death chain of the measured curve. Errors are 1σ.",
        ]
    )


def _agents(folder: Folder) -> list[str]:
    preset, manifest = folder.preset, folder.manifest
    if preset.agent.rule:
        values = ", ".join(
            f"{key} = {value}" for key, value in preset.agent.rule_parameters.items()
        )
        return [f"Agents followed the reference rule “{preset.agent.rule}” ({values})."]
    facts, prompt = manifest.provenance, preset.prompt
    options = ", ".join(f"{key} = {value}" for key, value in facts.get("options", {}).items())
    defaults = "the server's default sampler" if facts.get("sampler") == "server" else ""
    sampler = " and ".join(filter(None, [defaults, options]))
    situations = (
        f"up to {preset.group.points} values of m" if preset.group else "the 16 neighbour patterns"
    )
    samples = folder.read("policy")["samples"].min()
    measured = {
        "live": "Each update was one call of the model.",
        "logprobs": f"Their answers' distribution for each of {situations} came "
        "from the log-probabilities of the first token, and updates were drawn from it.",
        "sampled": f"Their answer distribution was estimated from {samples!s} replies for "
        f"each of {situations} and each temperature, and updates were drawn from it.",
    }
    shuffles = ["The others were listed in random order."] * (prompt.order == "shuffled")
    shuffles += ["The labels were swapped at random at each update."] * prompt.shuffle_labels
    return [
        f"Agents were {manifest.model} (digest {str(facts.get('digest'))[:12]}, server version "
        f"{facts.get('server_version')}), sampled with {sampler}.",
        f"The prompt was “{prompt.template}”, with the labels {' and '.join(prompt.labels)}"
        + (f" and the system prompt “{prompt.system}”." if prompt.system else "."),
        *shuffles,
        measured.get(manifest.mode or "", ""),
        f"A reply without exactly one label {UNUSABLE[prompt.on_invalid]}.",
    ]


def _simulation(findings: LatticeFindings) -> list[str]:
    preset = findings.folder.preset
    run, grid = preset.run, preset.run.temperatures
    burn_in = f"sweeps, of which the first {run.burn_in:.0%} were discarded"
    lengths = {
        "paper": f"lasted 2L² {burn_in}",
        "auto": f"was doubled until its late window spanned {AUTO_TAUS} autocorrelation times or "
        "it reached a cap, and was then measured on fresh sweeps of that length",
    }
    span = f"from {grid[0]:g} to {grid[-1]:g}" if len(grid) > 1 else f"of {grid[0]:g}"
    done = sum(point.replicas for point in findings.points)
    return [
        f"We simulated periodic L×L lattices (L = {', '.join(map(str, preset.sizes))}) with "
        f"updates at random sites, at {counted(len(grid), 'temperature')} {span}, using "
        f"llm-lattice {findings.folder.manifest.provenance.get('version')} (seed {preset.seed}).",
        f"Each point has {counted(run.replicas, 'replica')}{FLIPS[run.flip]}.",
        *(
            [f"Of that grid, {done} of {preset.run_count} runs were made."]
            * (done < preset.run_count)
        ),
        *filter(None, [steering_of(preset)]),
        f"Each run began from the start “{run.start}” and "
        f"{lengths.get(str(run.sweeps), f'lasted {run.sweeps} {burn_in}')}.",
    ]


def _analysis(findings: LatticeFindings) -> list[str]:
    sampled = findings.folder.manifest.mode == "sampled"
    pooled = f", pooling {findings.pool} neighbouring temperatures" if findings.pool > 1 else ""
    sentences = [
        f"Errors (llm-lattice {__version__}) are 1σ, from a jackknife within each sector widened "
        "by Student's t" + (", and include the sampling error of the policy." if sampled else "."),
        "J̃ and h̃ are half the slope and intercept of a regression of the Jeffreys-smoothed "
        "logit P(+1 | k) on the neighbour sum k, weighted by counts, with the flip undone, over "
        f"bins that hold each answer at least five times{pooled}; their errors are binomial.",
    ]
    if exponent := findings.scaling.exponent:
        sizes = ", ".join(map(str, exponent.sizes))
        sentences.append(f"γ/ν is the weighted log-log slope of the peak of χ|m| over L = {sizes}.")
    if findings.scaling.critical_temperature:
        sentences.append("The critical temperature is the crossing of the Binder cumulants.")
    return sentences
