"""The sentences of a paper's methods that are particular to lattices."""

from llm_lattice_tui.engine.length import AUTO_TAUS
from llm_lattice_tui.report.methods import describe_temperatures, software
from llm_lattice_tui.studies.lattice.findings import LatticeFindings, steering_of
from llm_lattice_tui.text import counted

FLIPS = {
    "relabel": ", with the labels swapped in prompt and reply in every second one",
    "reply": ", with the reply alone swapped in every second one",
    "none": "",
}


def describe_simulation(findings: LatticeFindings) -> list[str]:
    preset = findings.folder.preset
    run = preset.run
    burn_in = f"sweeps, of which the first {run.burn_in:.0%} were discarded"
    lengths = {
        "paper": f"lasted 2L² {burn_in}",
        "auto": f"was doubled until its late window spanned {AUTO_TAUS} autocorrelation times or "
        "it reached a cap, and was then measured on fresh sweeps of that length",
    }
    done = sum(point.replicas for point in findings.points)
    partly = f"Of that grid, {done} of {preset.run_count} runs were made."
    return [
        f"We simulated periodic L×L lattices (L = {', '.join(map(str, preset.sizes))}) with "
        f"updates at random sites, at {describe_temperatures(findings.folder)}, using "
        f"{software(findings.folder)} (seed {preset.seed}).",
        f"Each point has {counted(run.replicas, 'replica')}{FLIPS[run.flip]}.",
        *filter(None, [partly if done < preset.run_count else "", steering_of(preset)]),
        f"Each run began from the start “{run.start}” and "
        f"{lengths.get(str(run.sweeps), f'lasted {run.sweeps} {burn_in}')}.",
    ]


def describe_analysis(findings: LatticeFindings) -> list[str]:
    sampled = findings.folder.manifest.mode == "sampled"
    pooled = f", pooling {findings.pool} neighbouring temperatures" if findings.pool > 1 else ""
    sentences = [
        "Errors are 1σ, from a jackknife within each sector widened "
        "by Student's t" + (", and include the sampling error of the policy." if sampled else "."),
        "J̃ and h̃ are half the slope and intercept of a regression of the Jeffreys-smoothed "
        "logit P(+1 | k) on the neighbour sum k, weighted by counts, with the flip undone, over "
        f"bins that hold each answer at least five times{pooled}; their errors are binomial.",
    ]
    if exponent := findings.scaling.exponent:
        sizes = ", ".join(map(str, exponent.sizes))
        sentences.append(
            f"The effective γ/ν is the weighted log-log slope of the peak of χ|m| over L = {sizes}."
        )
    if findings.scaling.critical_temperature:
        sentences.append("The critical temperature is the crossing of the Binder cumulants.")
    return sentences + findings.scaling.universality.methods()
