"""A paper's methods paragraph for a study of networks."""

from llm_lattice_tui.physics.network.policy import SHIFTED_COPIES
from llm_lattice_tui.report.methods import (
    UNUSABLE,
    describe_members,
    describe_temperatures,
    describe_unfinished,
    software,
)
from llm_lattice_tui.studies.network.findings import NetworkFindings
from llm_lattice_tui.text import counted, listed

MODES = {
    "logprobs": "Answers were drawn from the log-probabilities at the deciding token, averaged "
    "over up to {arrangements} arrangements of each situation.",
    "sampled": "Answers were drawn from the frequencies of sampled replies in each situation.",
    "live": "Each update was one call of the model.",
}


def describe_networks(findings: NetworkFindings) -> list[str]:
    preset, settings, manifest = findings.folder.preset, findings.settings, findings.folder.manifest
    prompt, run = preset.prompt, preset.run
    sentences = [describe_members(findings.folder)]
    if manifest.mode:
        sentences.append(f"The prompt was “{prompt.template}”.")
        modes = {each["mode"] for each in manifest.provenance.get("members", {}).values()}
        sentences += [
            text.format(**dict(settings)) for mode, text in MODES.items() if mode in modes
        ]
        sentences.append(f"A reply without exactly one label {UNUSABLE[prompt.on_invalid]}.")
    rewired = f", rewired with the probability {settings.rewiring:g}"
    sentences += [
        f"We simulated agents with the labels {listed(prompt.labels)} on {settings.described}"
        f"{rewired if settings.shape == 'small-world' else ''}"
        f"{', directed' if settings.directed else ''}, with {settings.symbol} = "
        f"{listed(map(str, preset.sizes))}, at {describe_temperatures(findings.folder)}, with "
        f"{software(findings.folder)} (seed {preset.seed}, {counted(run.replicas, 'replica')}, "
        f"start “{run.start}”, sweeps {run.sweeps}, burn-in {run.burn_in:g}).",
        *describe_unfinished(findings.folder),
        f"At each update a random agent saw its neighbours, or a random {settings.sees} of them if "
        "it had more, in random order.",
    ]
    if prompt.shuffle_labels:
        sentences.append("The labels were permuted at random at each update.")
    if settings.stubborn:
        sentences.append(
            f"A share {settings.stubborn:g} of the agents always held {prompt.labels[-1]}."
        )
    if settings.stubborn or preset.member:
        where = "by falling connectivity" if settings.placement == "hubs" else "at random"
        sentences.append(f"Places were dealt {where}, once for each size.")
    if settings.outside_field:
        sentences.append(f"A field of {settings.outside_field:g} was added to {prompt.labels[0]}.")
    noisy = findings.points and len(findings.points[0].estimates["abs_m"].shifts)
    repeats = f", and from {SHIFTED_COPIES} repeats under resampled policies" if noisy else ""
    return [
        *sentences,
        "The order is m = (q · largest share − 1)/(q − 1), and χ = N(⟨m²⟩ − ⟨m⟩²)/T. J̃, inertia "
        "and h̃ are the maximum-likelihood fit of log P(a) = 2(h̃ₐ + J̃ · neighbours at a + inertia "
        f"· [a is one's own]) + constant. Errors are 1σ, from the replicas{repeats}; they hold for "
        "one graph of each size.",
        *(findings.scaling.universality.methods() if findings.scaling else []),
    ]
