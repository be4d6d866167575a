"""What llama-server's command line changes: its samplers, its slots and its context."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

ORDER = "penalties dry top_n_sigma top_k typ_p top_p min_p xtc temperature"
# Its samplers beyond the usual ones, each with the value that it has without a flag.
FURTHER_PINNED: dict[str, Any] = {
    "top_n_sigma": -1.0,
    "typical_p": 1.0,
    "xtc_probability": 0.0,
    "dry_multiplier": 0.0,
    "dynatemp_range": 0.0,
    "mirostat": 0,
    "ignore_eos": False,
    "samplers": ORDER.split(),
}
PENALTIES = {"repeat_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
DEFAULTS = {"top_k": 40, "top_p": 0.95, "min_p": 0.05, **PENALTIES, **FURTHER_PINNED}
# A context is a multiple of the first, and none that a model was trained for exceeds the second.
CONTEXT_STEP, LONGEST_CONTEXT = 256, 2**20


class Detail(NamedTuple):
    """A setting that acts only while one of some samplers is switched on."""

    default: float
    samplers: Collection[str]


DETAILS = {
    "repeat_last_n": Detail(64, PENALTIES),
    "xtc_threshold": Detail(0.1, ["xtc_probability"]),
    "dry_base": Detail(1.75, ["dry_multiplier"]),
    "dry_allowed_length": Detail(2, ["dry_multiplier"]),
    "dry_penalty_last_n": Detail(-1, ["dry_multiplier"]),
    "dynatemp_exponent": Detail(1.0, ["dynatemp_range"]),
    "mirostat_tau": Detail(5.0, ["mirostat"]),
    "mirostat_eta": Detail(0.1, ["mirostat"]),
}


def settings_in(props: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sampler's settings from the answer of `/props`, without float32's noise."""
    params = (props.get("default_generation_settings") or {}).get("params") or {}
    return {
        name: round(value, 6) if isinstance(value, float) else value
        for name, value in params.items()
        if name in DEFAULTS or name in DETAILS
    }


def slots_in(props: Mapping[str, Any]) -> int | None:
    """Return how many calls the server answers at once, if the answer of `/props` tells."""
    slots = props.get("total_slots")
    return slots if type(slots) is int and slots > 0 else None


def flags(settings: Mapping[str, Any], sent: Mapping[str, Any]) -> dict[str, Any]:
    """Return the server's settings that are not its defaults, and act on calls with `sent`."""
    acting = {**DEFAULTS, **settings, **sent}
    defaults: dict[str, Any] = DEFAULTS | {
        name: detail.default
        for name, detail in DETAILS.items()
        if any(acting[sampler] != DEFAULTS[sampler] for sampler in detail.samplers)
    }
    if "top_n_sigma" not in settings:  # an older build
        defaults["samplers"] = [each for each in ORDER.split() if each != "top_n_sigma"]
    return {
        name: value
        for name, value in settings.items()
        if name not in sent and value != defaults.get(name, value)
    }


def about_weights(meta: Any) -> Any:
    """Return a model's metadata without the server's context, which says nothing of the weights."""
    if not isinstance(meta, dict):
        return meta
    return {name: value for name, value in meta.items() if name != "n_ctx"}


def with_each_context(meta: Any) -> Iterator[dict[str, Any]]:
    """Yield the metadata as it would be with each context of the server, its own first."""
    if isinstance(meta, dict) and "n_ctx" in meta:
        yield meta
        longest = min(int(meta.get("n_ctx_train") or 0), LONGEST_CONTEXT)
        for context in (*range(CONTEXT_STEP, longest, CONTEXT_STEP), longest):
            yield meta | {"n_ctx": context}
