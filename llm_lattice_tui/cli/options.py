"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Preset = Annotated[str, Argument(metavar="PRESET", help="A bundled name, or a TOML file.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key, as in run.replicas=12. Repeatable."),
]
Model = Annotated[
    str | None, Option("--model", metavar="NAME", help="Use this model as the preset's agent.")
]
Hosts = Annotated[
    list[str] | None,
    Option("--host", metavar="ADDRESS", help="The model server, instead of OLLAMA_HOST."),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The results folder. By default named for the settings."),
]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", min=1, help="Cores to use. By default all.")
]
Pool = Annotated[
    int, Option("--pool", metavar="N", min=1, help="Fit J̃ and h̃ over windows of N temperatures.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document instead.")]
