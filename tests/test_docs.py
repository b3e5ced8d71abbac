"""The manual, against its own links and against the settings and commands that the source has."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from typer import Typer
from typer.core import TyperGroup
from typer.main import get_command

from retentive_client.cli import app as mcp_app
from serve_app.cli.main import app
from serve_app.settings import Settings

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def resolves(target: Path, anchor: str) -> bool:
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_resolves() -> None:
    assert [(page.name, *link) for page in PAGES for link in links(page) if not resolves(*link)] == []


def test_a_chapter_links_to_every_reference_page() -> None:
    linked = {target for chapter in ROOT.glob("docs/*.md") for target, _ in links(chapter)}

    assert set(REFERENCE.iterdir()) - linked == set()


def test_every_page_that_the_source_names_exists() -> None:
    # Tests make up repositories with docs of their own.
    search = ["git", "grep", "-hoE", r"docs/[a-z0-9/-]+\.md(#[a-z0-9-]+)?", "--", ":!tests", ":!*.md"]
    named = [name.partition("#") for name in subprocess.check_output(search, cwd=ROOT, text=True).split()]

    assert [(path, anchor) for path, _, anchor in named if not resolves(ROOT / path, anchor)] == []


def test_each_setting_stands_once_among_the_settings_and_limits() -> None:
    first_cells = re.findall(r"^\| (`.+?`) \|", prose(REFERENCE / "settings.md"), re.MULTILINE)
    settings = re.findall(r"`(\w+)`", " ".join(first_cells))
    limits = re.findall(r"^\| [^|]+ \| `(\w+)` \|", prose(REFERENCE / "limits.md"), re.MULTILINE)

    assert sorted(settings + limits) == sorted(Settings.model_fields)


def options_by_command(name: str, command) -> Iterator[tuple[str, set[str]]]:
    if isinstance(command, TyperGroup):
        for word in command.list_commands(None):
            yield from options_by_command(f"{name} {word}", command.get_command(None, word))
    else:
        yield name, {option for given in command.params for option in given.opts if option.startswith("--")}


@pytest.mark.parametrize(
    ("name", "program", "page"),
    [("retentive", app, "reference/commands.md"), ("retentive-mcp", mcp_app, "coding-agents.md")],
)
def test_every_command_and_option_is_documented(name: str, program: Typer, page: str) -> None:
    text = prose(ROOT / "docs" / page)
    commands = dict(options_by_command(name, get_command(program)))

    assert set(re.findall(rf"^\| `({name}(?: [a-z][a-z-]*)+)", text, re.MULTILINE)) == commands.keys()
    assert set().union(*commands.values()) == set(re.findall(r"--[a-z][\w-]*", text)) - {"--help", "--version"}
