"""The models behind the members of a mixed crowd, which share one budget of calls."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, Budget, Model
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.text import printable


def member_preset(preset: Preset, member: Member) -> Preset:
    """Return the preset as it would be if all agents were this member."""
    prompt = preset.prompt.model_copy(update={"system": member.system})
    return preset.model_copy(update={"agent": member.agent, "prompt": prompt, "member": []})


class MemberModels(dict[str, Model]):
    """A model for each member that has one, by the member's name. No server is contacted yet."""

    def __init__(self, preset: Preset, access: Access) -> None:
        members = [member for member in preset.members() if member.agent.model]
        budget = Budget(access.max_calls)
        for member in members:
            # --host names servers of the first member's kind. Others are found by their variable.
            hosts = access.hosts if member.agent.api == members[0].agent.api else ()
            model = open_model(member_preset(preset, member), replace(access, hosts=hosts))
            model.budget = budget
            self[member.name] = model

    def identity(self) -> dict[str, Any]:
        """Return the first model's identity and, if there are more, the weights of each."""
        identities = {name: asdict(model.identify()) for name, model in self.items()}
        first = next(iter(identities.values()), {})
        if len(identities) < 2:
            return first
        return first | {"digests": {name: each["digest"] for name, each in identities.items()}}

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {k: {"model": each.request.model, **each.provenance()} for k, each in self.items()}

    def continue_from(self, provenance: Mapping[str, Any]) -> None:
        """Take on the identities that a study began with, across a server's patch upgrade."""
        for name, model in self.items():
            model.continue_from(provenance.get(name, {}))
            held, now = provenance.get(name, {}), asdict(model.identify())
            if changed := [key for key in now if held.get(key, now[key]) != now[key]]:
                raise InputError(
                    f"the model of the member {printable(name)} has another "
                    f"{changed[0].replace('_', ' ')} than when this study began; restore it, or "
                    "give --out another folder"
                )
