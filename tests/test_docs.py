"""The manual is held to the product."""

import re
import runpy
import shlex
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from dragoman.cli.main import _command_first, application
from dragoman.errors import InputError
from support.programs import build

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))


def commands_in(page):
    """The arguments of each `dragoman` line in its shell blocks."""
    for block in re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        for line in re.findall(r"^(?:\$ )?(?:\./)?dragoman (.*)", block.replace("\\\n", " "), re.M):
            words = shlex.split(line, comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in ("|", ">", "<", "&&", "&")), None)]


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_the_reference_is_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == REFERENCE["PAGES"][name](), "Run docs/make_reference.py"


def test_every_command_in_the_manual_parses():
    root, count = typer.main.get_command(application()), 0
    for page in PAGES:
        for words in commands_in(page):
            command, words = root, _command_first(words)
            while hasattr(command, "commands"):
                context = command.make_context(page.name, words)
                _, command, words = command.resolve_command(context, [*context._protected_args, *context.args])
            with suppress(InputError):  # about a file that the example names
                command.make_context(page.name, words)
            count += 1
    assert count > 50


def test_the_readmes_commands_run(analysed, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    binary = analysed(build())
    examples = [words for words in commands_in(ROOT / "README.md") if "/bin/gzip" in words[1:]]
    assert len(examples) >= 4
    for words in examples:
        ran = cli(*(binary if word == "/bin/gzip" else word for word in words))
        assert (words, ran.status) == (words, 0), ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")] == []
