"""The manual's commands run, each page's in their order, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
# A command that replays a bundled recording, and what it prints.
RECORDED = re.compile(r"```console\n\$ llm-lattice (.*(?:demo|quick).*)\n([^`]*)```")
MODELS = ["llama3.1:8b", "phi4-mini:3.8b", "mistral:7b", "llama3:70b"]


def run_line(capsys, line):
    program, *words = shlex.split(line, comments=True)
    if program != "llm-lattice":
        assert program in ("make", "ollama")
        return
    target = words[words.index(">") + 1] if ">" in words else None
    ran = command(capsys, *words[: -2 if target else None])
    # The app gets as far as wanting a terminal, which is after all of its arguments are checked.
    assert ran.status == 0 or "the app needs a terminal" in ran.err, (line, ran.err)
    if target:
        Path(target).write_text(ran.out)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_its_commands_run(page, server, queue, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.models = {name: f"{index}" * 64 for index, name in enumerate(MODELS)}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(text, {})
            continue
        for line in text.splitlines():
            run_line(capsys, line)


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/vetting.md", "docs/commands.md", "docs/committees.md", "docs/networks.md"],
)
def test_the_output_that_it_shows_is_what_is_printed(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    line, shown = RECORDED.findall((ROOT / page).read_text())[0]
    if "results/quick" in line:
        command(capsys, "run", "quick", "--out", "results/quick")
    assert " ".join(shown.split()) in " ".join(command(capsys, *shlex.split(line)).out.split())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_its_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())
    ]
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), (page.name, link)
        assert not anchor or anchor in anchors(target), (page.name, link)
    assert {ROOT / link for page, link in links if page == PAGES[0]} >= set(PAGES[1:])
