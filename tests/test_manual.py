"""The manual's commands run, each page's in their order, and its links lead somewhere."""

import random
import re
from pathlib import Path

import pytest
from fake_server import drawn, toy_tokens
from helpers import command
from manual import BLOCK, FIGURE, PAGES, ROOT, play

MODELS = ["llama3.1:8b", "phi4-mini:3.8b", "mistral:7b", "llama3:70b", "smollm2-1.7b:latest"]
# What these print depends on the machine's speed.
TIMED = ("--dry-run", "llm-lattice queue")


def tokens(prompt):
    return [("A", -0.2), ("B", -2.0), ("C", -3.0)] if "\nA. " in prompt else toy_tokens(prompt)


def reply(prompt, options):
    return drawn(tokens(prompt), options["temperature"], random.Random(options["seed"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(sh|python|console)", page.read_text())],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_its_commands_run_and_print_what_it_shows(
    page, server, queue, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("LLM_LATTICE_HOME", str(tmp_path / "llm-lattice"))
    server.models = {name: f"{index}" * 64 for index, name in enumerate(MODELS)}
    server.tokens, server.reply = tokens, reply
    names = {}
    for block in BLOCK.finditer(page.read_text()):
        now = play(block, lambda words: command(capsys, *words), names)
        # The page shows a real model's answers, which the stand-in does not give.
        if not server.requests and not any(mark in now for mark in TIMED):
            assert now.split() == block[4].split(), "run scripts/manual.py"
    for _, source in FIGURE.findall(page.read_text()):
        assert Path(source).exists()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_its_links_lead_somewhere_and_every_page_and_picture_is_reached():
    reached = set()
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!http)([^ )]*)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, link)
            assert not anchor or anchor in anchors(target), (page.name, link)
            if page.name == "README.md" or target.suffix != ".md":
                reached.add(target)
    assert reached >= {*PAGES, *(ROOT / "docs" / "pictures").iterdir()}
