"""A study as the builder describes it: a preset, and the fields that change it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any

from llm_lattice_tui.base.paths import shown_path, typed
from llm_lattice_tui.base.registry import KINDS
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.fields import FieldError, Texts, assignments, settings_of, words
from llm_lattice_tui.llm.apis import APIS
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import RULE_PARAMETERS
from llm_lattice_tui.preset.loading import Variants, load_variants
from llm_lattice_tui.preset.overrides import parse_overrides
from llm_lattice_tui.preset.sections import SECTIONS
from llm_lattice_tui.preset.vary import SOURCE_KEYS, parse_vary, with_agents
from llm_lattice_tui.study.form import FORMS, Field

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan

ON_SCREEN = "the Live screen's"
# Fills a field that is still needed, so that the other fields can show their defaults.
STAND_IN = "?"
# A longer list of numbers is shown by its ends.
MOST_LISTED = 8

PRESET = Field("preset", "Start from", "A preset, whose values fill the empty fields.", "preset")
NAME = Field("name", "Name", "What the job and its report are called.", "text")
FOLDER = Field("out", "Folder", "Where the results go.", "text", option="--out ")
MODELS = Field("models", "Models", "The server's models. Each makes a study.", "models")
API = Field("agent.api", "Server", "The API through which the model is asked.", "choice", [*APIS])
SET = Field("set", "Other keys", "Any keys of a preset, as in agent.mode=live seed=2.", "text")
VARY = Field("vary", "Vary", "A study for each value, as in prompt.order=[fixed,shuffled].", "text")


def _rule_fields(kind: str) -> list[Field]:
    """Return the field for the kind's rules that need no further key, if it offers any."""
    rules = [each for each in SECTIONS[kind].RULES if None not in RULE_PARAMETERS[each].values()]
    if not (rules and FORMS[kind].offers_rules):
        return []
    about = "A reference rule in place of a model. It needs no server."
    return [Field("agent.rule", "or a rule", about, "choice", rules)]


def fields_of(kind: str) -> list[Field]:
    """Return the builder's fields for one kind of study, from top to bottom."""
    form = FORMS[kind]
    kinds = Field("kind", "Kind", form.about, "choice", KINDS)
    file, reading = ([form.file.field], form.file.reading) if form.file else ([], [])
    opening = [kinds, PRESET, NAME, FOLDER, MODELS, *_rule_fields(kind)]
    return [*opening, *file, *form.fields, *reading, API, SET, VARY]


@dataclass(frozen=True)
class Draft:
    """What the builder's fields say at one moment."""

    texts: Texts
    # The preset that `ON_SCREEN` stands for.
    shown: Preset | None = field(default=None, compare=False)

    def text(self, key: str) -> str:
        return self.texts.get(key, "").strip()

    @property
    def kind(self) -> str:
        return self.texts["kind"]

    def _base(self) -> str | Mapping[str, Any]:
        if self.shown and self.text("preset") == ON_SCREEN:
            return self.shown.model_dump(exclude_unset=True, exclude_none=True, exclude={"step"})
        return self.text("preset") or {"name": self.kind, **FORMS[self.kind].new}

    def _changes(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the keys that the fields set, and those that they vary."""
        overrides = settings_of(fields_of(self.kind), self.texts)
        if self.text("name"):
            overrides["name"] = self.text("name")
        try:
            others = parse_overrides(assignments("set", self.text("set")))
        except InputError as error:
            raise FieldError("set", str(error)) from None
        try:
            varied = parse_vary(assignments("vary", self.text("vary")))
        except InputError as error:
            raise FieldError("vary", str(error)) from None
        models = words(self.text("models"))
        if models and "agent.rule" in overrides:
            raise FieldError("agent.rule", "Choose a model or a rule, not both.")
        own = overrides.keys() | (SOURCE_KEYS if models else set())
        for name, keys in (("set", others), ("vary", varied)):
            if twice := sorted(own & keys.keys()):
                raise FieldError(name, f"{twice[0]} is set in a field above too; empty one.")
        return with_agents(overrides | others, varied, models)

    def _needs(self, keys: Sequence[str]) -> dict[str, FieldError]:
        """Return the keys that a new study still lacks, with the error for each."""
        needs, form = dict[str, FieldError](), FORMS[self.kind]
        if self.text("preset"):
            return needs
        if form.file and form.needs_file and form.file.field.key not in keys:
            key = form.file.field.key
            needs[key] = FieldError(key, f"Press space to choose a file of {form.file.what}.")
        if not any(key in SOURCE_KEYS or key.startswith("member") for key in keys):
            needs["agent.model"] = FieldError("models", "Press space to choose a model.")
        return needs

    def variants(self) -> Variants:
        """Return the studies that the fields ask for, or raise InputError."""
        overrides, varied = self._changes()
        for error in self._needs([*overrides, *varied]).values():
            raise error
        return self._load(overrides, varied)

    def _load(self, overrides: dict[str, Any], varied: dict[str, Any]) -> Variants:
        """Return the studies. The Server field says nothing about one that asks no model."""
        if self.text(API.key):
            others = {key: value for key, value in overrides.items() if key != API.key}
            variants = load_variants(self._base(), others, varied)
            if not any(preset.agent.model for preset in variants.presets.values()):
                return variants
        return load_variants(self._base(), overrides, varied)

    def plans(self, hosts: Sequence[str]) -> list["Plan"]:
        from llm_lattice_tui.study.plan import Setup, plans_of

        try:
            out = typed(self.text("out")) if self.text("out") else None
        except InputError as error:
            raise FieldError("out", str(error)) from None
        if out and not (above := next(filter(os.path.exists, out.parents))).is_dir():
            raise FieldError("out", f"{shown_path(above)} is a file, and so can hold no folder.")
        return plans_of(self.variants(), out, Setup(hosts))

    def _with_stand_ins(self) -> Variants | None:
        """Return the studies as far as they are known, or None while a field is wrong."""
        with suppress(LatticeError):
            overrides, varied = self._changes()
            stand_ins = dict.fromkeys(self._needs([*overrides, *varied]), STAND_IN)
            return self._load(overrides | stand_ins, varied)
        return None

    def _only(self, *keys: str) -> "Draft":
        """Return the draft with its kind, its preset and just these other fields."""
        return Draft({key: self.text(key) for key in ("kind", "preset", *keys)}, self.shown)

    def api(self) -> str:
        """Return the kind of server whose models the study can ask."""
        if self.text("agent.api"):
            return self.text("agent.api")
        variants = self._only("set")._with_stand_ins()
        return next(iter(variants.presets.values())).agent.api if variants else "ollama"

    def defaults(self) -> dict[str, str]:
        """Return what each field means while it is empty. While one is wrong, the preset says."""
        if not (variants := self._with_stand_ins() or self._only()._with_stand_ins()):
            return {}
        preset = next(iter(variants.presets.values()))
        data, agent = preset.resolved(), preset.agent
        found = {
            each.key: "varied" if each.key in variants.varied else _in_words(data, each.key)
            for each in fields_of(self.kind)
        }
        models = agent.model or f"none: the {agent.source} {agent.name}"
        if SOURCE_KEYS & set(variants.varied) or preset.member:
            models = "those of the preset"
        found |= {"preset": "a new study", "name": variants.name, "models": models}
        return {key: "" if text == STAND_IN else text for key, text in found.items()}


def _in_words(data: Mapping[str, Any], key: str) -> str:
    """Return the value at a dotted key as it would be typed, or "" if there is none."""
    value: Any = reduce(lambda table, name: table.get(name, {}), key.split("."), data)
    if value in ({}, []) or "." not in key:
        return ""
    if not isinstance(value, list):
        return _word(value)
    if len(value) > MOST_LISTED:
        return f"{len(value)} from {_word(value[0])} to {_word(value[-1])}"
    return ", ".join(map(_word, value))


def _word(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value).replace("\n", r"\n")
