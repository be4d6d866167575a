"""What a study of any kind knows about where its answers come from."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import listed, printable
from llm_lattice_tui.errors import InputError, LatticeError, TemperatureRefused
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.server import OWN_TEMPERATURE, Reply, Request
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.sections import Section

# The key in the provenance of a study that gave up its default temperature for the model's own.
AT_OWN_TEMPERATURE = "at_own_temperature"


class Source:
    """The agents of a study: a rule, a recording, or one or more models."""

    name: str
    # The first of `models`.
    model: Model | None = None
    at_own_temperature = False

    def __init__(self, preset: Preset) -> None:
        self.preset = preset

    @property
    def kind(self) -> str:
        """What the agents are, in the words of a report."""
        if recording := self.preset.agent.recording:
            return "bundled recording" if paths.is_bundled_recording(recording) else "recording"
        if not self.model:
            return "reference rule"
        return "live model" if self.live else "measured policy"

    @property
    def mode(self) -> str | None:
        """How the answers are obtained, or None for a rule and for `auto` before it decides."""
        return None

    @property
    def live(self) -> bool:
        return self.mode == "live"

    @property
    def models(self) -> Sequence[Model]:
        return [self.model] if self.model else []

    @property
    def calls(self) -> int:
        return sum(model.calls for model in self.models)

    @property
    def has_results(self) -> bool:
        """Whether the agents gave anything for which a folder is kept after a failure."""
        return not self.model

    def require_temperatures(self, progress: Progress) -> None:
        """Refuse a temperature that a model is known not to take, unless its own will do."""
        try:
            for model in self.models:
                model.require_temperatures(self.preset.run.temperatures)
        except TemperatureRefused:
            if not self.preset.temperature_is_open:
                raise
            self.take_own_temperature(progress)

    def take_own_temperature(self, progress: Progress | None = None) -> None:
        """Replace the default temperature, which a model refuses, by the model's own."""
        if progress:
            progress.remarks.append(own_temperature_remark(self.preset))
        self.preset = self.preset.at_temperature(OWN_TEMPERATURE)
        self.at_own_temperature = True

    def opening_notes(self) -> list[str]:
        """Return what the user should read before any call is paid for."""
        return []

    def content(self) -> dict[str, Any]:
        """Return the hashes of the files that the answers rest on. No server is asked."""
        return {}

    def identity(self) -> dict[str, Any]:
        """Return what must stay the same throughout a study, asking the server if need be."""
        return self.content()

    def provenance(self) -> dict[str, Any]:
        return {}

    def sampler(self) -> str | None:
        """Return `agent.sampler` as it was when the answers were obtained."""
        return self.preset.agent.sampler if self.model else None

    def replayed(self) -> str | None:
        """Return the text of the user's own recording, if the agents replay one."""
        return None


def open_model(preset: Preset, access: Access) -> Model:
    """Return the model that the preset names, without contacting its server."""
    agent = preset.agent
    request = Request(
        agent.model or "", preset.prompt.system, agent.max_tokens, agent.think, agent.options
    )
    labels = preset.section.answers_to_expect(preset)
    reader = Reader(labels, preset.prompt.answer_pattern)

    def is_answer(reply: Reply) -> bool:
        return reader.read(reply.text, cut_off=bool(reply.cut_off)) is not None

    return Model(agent.api, request, access, pinned=agent.sampler == "pinned", is_answer=is_answer)


def own_temperature_remark(preset: Preset) -> str:
    default = listed(f"{each:g}" for each in preset.run.temperatures)
    return f"The model cannot be asked at the default of T = {default}, so it runs at its own."


def unidentified(models: Sequence[Model]) -> list[str]:
    """Return the names of the models whose weights have no digest."""
    return [*dict.fromkeys(model.request.model for model in models if not model.identified)]


def without_digest(names: Sequence[str]) -> str:
    """Return the clause that says why a gate takes no stored reply of these models."""
    models = printable(listed([*dict.fromkeys(names)]))
    return (
        f"The server gives no digest of the weights of {models}, so stored replies may be "
        "another model's"
    )


def afresh_notes(models: Sequence[Model]) -> list[str]:
    """Return what the user should know before these models are asked afresh, if any is."""
    names = []
    for model in models:
        if model.access.gated and not model.access.fresh:
            with suppress(LatticeError):  # asking it will tell what is wrong
                names += unidentified([model])
    return [f"{without_digest(names)}. The gate asks afresh."] if names else []


def how_to_go_on(models: Sequence[Model]) -> str:
    """Return what becomes of stopped work that asks afresh, or "" for any other work."""
    if any(model.access.gated and not model.identified for model in models):
        return "the same command starts again, since this gate needs all replies from one run"
    if any(model.access.fresh for model in models):
        return "the same command starts again, but without --fresh it goes on from there"
    return ""


def require_recorded(name: str, section: str, asked: Section, recorded: dict[str, Any]) -> None:
    """Refuse a key that the user set to something else than the recording was made with."""
    for key in sorted(asked.model_fields_set & recorded.keys()):
        if getattr(asked, key) != recorded[key]:
            raise InputError(
                f"{section}.{key} is {getattr(asked, key)!r}, but the recording {name} was made "
                f"with {recorded[key]!r}; remove the key, or measure anew with --model"
            )
