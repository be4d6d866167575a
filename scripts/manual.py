"""Run the manual's commands, and write what they print and draw into its pages.

    eval "$(.ci/ollama start)"
    .venv/bin/python scripts/manual.py [PAGE]...

Each page starts in an empty folder, and its fenced blocks are taken in order:

    sh, python        are run
    console           is run, and gets the output of each `$` line; `paragraphs=N` keeps the first N
    toml file=NAME    is saved under that name, and so is python file=NAME

An image with a title, as in `![…](../pictures/order.png "figures/order.png")`, is made from that
file. A command whose comment says "exits 3" may do so.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: (\w+)=(\S+))?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FIGURE = re.compile(r'!\[[^]]*\]\((\S+) "(\S+)"\)')
FIGURE_PIXELS = 640
# These install things, which the reader has done already.
SKIPPED = ("make", "ollama")

# Takes the arguments of llm-lattice, and returns its exit status, output and errors.
Runner = Callable[[list[str]], tuple[int, str, str]]


def output_of(line: str, run: Runner) -> str:
    """Run one line of a shell block, and return what it printed."""
    program, *words = shlex.split(line, comments=True)
    if program in SKIPPED:
        return ""
    if program != "llm-lattice":
        line = line.replace("presets/", f"{shlex.quote(str(ROOT))}/presets/")
        return subprocess.run(line, shell=True, check=True, text=True, capture_output=True).stdout
    target = words[-1] if ">" in words else None
    status, out, err = run(words[:-2] if target else words)
    # The app gets as far as wanting a terminal, which is after all of its arguments are checked.
    if status and not (status == 3 and "exits 3" in line) and "needs a terminal" not in err:
        raise RuntimeError(f"{line}\nexited with {status}: {err}")
    if target:
        Path(target).write_text(out)
    return out.replace(str(Path.cwd()), "~")


def transcript(block: str, paragraphs: int | None, run: Runner) -> str:
    """Return the commands of a console block, each followed by what it prints now."""
    lines = []
    for line in re.findall(r"(?m)^\$ (.*)", block):
        printed = output_of(line, run).rstrip().split("\n\n")
        if paragraphs and len(printed) > paragraphs:
            printed[paragraphs:] = ["…"]
        lines += [f"$ {line}", *map(str.rstrip, "\n\n".join(printed).splitlines())]
    return "\n".join(lines) + "\n"


def play(block: re.Match[str], run: Runner, names: dict[str, object]) -> str:
    """Do what one fenced block says, and return its text as it should now stand."""
    language, option, value, text = block.groups()
    if language == "console":
        return transcript(text, int(value) if option == "paragraphs" else None, run)
    if language == "sh":
        for line in text.splitlines():
            output_of(line, run)
    elif option == "file":
        Path(value).write_text(text)
    elif language == "python":
        exec(text, names)
    return text


def in_a_process(words: list[str]) -> tuple[int, str, str]:
    command = [sys.executable, "-m", "llm_lattice_tui", *words]
    ran = subprocess.run(command, text=True, capture_output=True, stdin=subprocess.DEVNULL)
    return ran.returncode, ran.stdout, ran.stderr


def remake(page: Path) -> None:
    """Rewrite a page's console blocks, and make its figures."""
    names: dict[str, object] = {}

    def played(block: re.Match[str]) -> str:
        return f"{block[0].splitlines()[0]}\n{play(block, in_a_process, names)}```"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(LLM_LATTICE_HOME=f"{folder}/llm-lattice", COLUMNS="100")
        text = BLOCK.sub(played, page.read_text())
        for picture, source in FIGURE.findall(text):
            image = Image.open(source).convert("RGB")
            image.thumbnail((FIGURE_PIXELS, 2 * FIGURE_PIXELS), Image.Resampling.LANCZOS)
            image.save(page.parent / picture, optimize=True)
    page.write_text(text)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        if "```console" in page.read_text():
            print(page.relative_to(ROOT), flush=True)
            remake(page)
