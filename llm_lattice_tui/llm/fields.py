"""Doing without the fields of a request that a server refuses."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from llm_lattice_tui.errors import BadRequest, ServerError, TemperatureRefused
from llm_lattice_tui.llm.server import OWN_TEMPERATURE, Refused, Reply

# A field that cannot be dropped, and its other name.
RENAMED = {"max_tokens": "max_completion_tokens"}
# How servers speak of some fields, apart from by name.
ALSO_CALLED = {
    "chat_template_kwargs": "chat_template|enable_thinking|date_string",
    "frequency_penalty": "penalty",
    "presence_penalty": "penalty",
    "logprobs": "top_logprobs",
    "top_logprobs": "logprobs",
}
_UNKNOWN_FIELD = re.compile("unsupported|not supported|unknown|unrecognized|not permitted", re.I)


class FieldRefusals:
    """The fields that one server has refused, so that later calls leave them out at once."""

    def __init__(self) -> None:
        self.refused: Refused = {}

    def send(
        self, body: dict[str, Any], optional: Collection[str], post: Callable[[Any], Reply]
    ) -> Reply:
        """Post the body, and post it again without any `optional` field that an error names.

        The temperature is left out only where it is the server's default anyway.
        """
        refused = dict(self.refused)
        while True:
            if "temperature" in refused and body["temperature"] != OWN_TEMPERATURE:
                raise temperature_refused("the model takes no temperature", body["temperature"])
            sent = {name: value for key, value in body.items() if (name := refused.get(key, key))}
            try:
                reply = post(sent)
            except BadRequest as error:
                refused |= _changes(error, sent, optional)
            else:
                # Only now is it known that these fields were the cause.
                self.refused = self.refused | refused
                return replace(reply, refused=refused or None)


def temperature_refused(cause: str, temperature: float) -> TemperatureRefused:
    return TemperatureRefused(
        f"{cause}, so it cannot be asked at T = {temperature:g}. The temperature is a part of the "
        f"experiment; change run.temperatures, where {OWN_TEMPERATURE:g} is a model's own, or use "
        "another model"
    )


def _changes(error: BadRequest, sent: Mapping[str, Any], optional: Collection[str]) -> Refused:
    """Return what to do about the fields that an error names, or raise if nothing can be done."""
    said = _without_echo(error.body)
    named = [
        name
        for name in sent
        if re.search(
            rf"\b({re.escape(name)}|{ALSO_CALLED.get(name, re.escape(name))})\b", said, re.I
        )
    ]
    changes: Refused = {name: None for name in named if name in optional}
    for old, new in RENAMED.items():
        if old in named and (new in said or _UNKNOWN_FIELD.search(said)):
            changes[old] = new
    if changes:
        return changes
    if "temperature" in named:
        if sent["temperature"] != OWN_TEMPERATURE:
            raise temperature_refused(str(error), sent["temperature"])
        return {"temperature": None}
    if needed := [name for name in named if name not in ("model", "messages")]:
        raise ServerError(
            f"{error}. {needed[0]} is a part of the experiment, so it cannot be left out; "
            "change it in the preset, or use another model"
        )
    raise error


def _without_echo(body: str) -> str:
    """Return an error's text without the copy of the request that validation errors carry."""
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(body, object_hook=lambda each: each | {"input": None}))
    return body
