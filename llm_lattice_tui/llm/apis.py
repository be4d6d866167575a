"""The kinds of model server by name, for both presets and the servers' clients."""

from typing import Any, NamedTuple


class Api(NamedTuple):
    """Where the client of one API is found, and which variables of the environment it reads."""

    # The class in the module of `llm` that has the API's name.
    server: str
    host: str
    key: str


APIS = {
    "ollama": Api("Ollama", "OLLAMA_HOST", "OLLAMA_API_KEY"),
    "openai": Api("OpenAI", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
}
# Options that older versions of Ollama took, and that it now drops with a line in its log.
IGNORED_BY_OLLAMA = (
    "embedding_only",
    "f16_kv",
    "logits_all",
    "low_vram",
    "mirostat",
    "mirostat_eta",
    "mirostat_tau",
    "numa",
    "penalize_newline",
    "tfs_z",
    "use_mlock",
    "vocab_only",
)


def without_context(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options without `num_ctx`. No text is ever cut to fit, so it changes no reply."""
    return {name: value for name, value in options.items() if name != "num_ctx"}


def is_cloud_name(model: str) -> bool:
    """Return whether Ollama passes the calls of this model on to its own service."""
    tag = model.lower().partition(":")[2]
    return tag == "cloud" or tag.endswith("-cloud")
