"""The warnings about the members of a network."""

from collections.abc import Iterator

from llm_lattice_tui.agents.prompt_caveats import OWN_PROMPT, has_own_template
from llm_lattice_tui.analysis.estimate import Caveat, places
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.findings import INVALID_SHARE, jitter_caveats
from llm_lattice_tui.studies.network.couplings import MemberCoupling


def policy_caveats(folder: Folder, couplings: list[MemberCoupling]) -> Iterator[Caveat]:
    """Yield the warnings about the prompt, the replies and the fits."""
    preset = folder.preset

    def where(chosen: list[MemberCoupling]) -> str:
        return places({(None, each.temperature) for each in chosen})

    if folder.manifest.mode and has_own_template(preset):
        yield OWN_PROMPT
    if noisy := [each for each in couplings if each.unusable > INVALID_SHARE]:
        most = max(each.unusable for each in noisy)
        yield Caveat(
            "invalid-replies", f"At {where(noisy)}, up to {most:.0%} of replies are unusable."
        )
    members = folder.manifest.provenance.get("members", {}).values()
    if any(member["mode"] == "logprobs" for member in members):
        yield from jitter_caveats(sorted({each.temperature for each in couplings}))
    if preset.prompt.shuffle_labels:
        yield Caveat(
            "shuffled", "The labels were shuffled, which hides the bias. h̃ still shows it."
        )
    if unknown := [each for each in couplings if not each.literal]:
        message = "the agents' answers vary too little to give J̃, inertia and h̃."
        yield Caveat("saturated", f"At {where(unknown)}, {message}")
    if poor := [each for each in couplings if each.literal and not each.fit]:
        message = "no J̃, inertia and h̃ describe the agents, so those are withheld."
        yield Caveat("rough-fit", f"At {where(poor)}, {message}")
