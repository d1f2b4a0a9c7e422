import re
import runpy
import shlex

import click
import pytest

from pgzoo.cli import cli
from tests.docs.run_commands import PAGES, ROOT, blocks


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(ROOT / "docs/make_reference.py")["reference"]()
    assert reference == (ROOT / "docs/reference.md").read_text(encoding="utf-8"), "run: make docs"


def test_the_tutorial_builds_the_example():
    example = (ROOT / "plugins/examples/pgzoo-upgo/pgzoo_upgo.py").read_text(encoding="utf-8")
    assert any(code.endswith(example) for _, code in blocks(ROOT / "docs/tutorial.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_slow_commands_parse(page, monkeypatch):
    monkeypatch.chdir(ROOT)  # commands may name the repository's files
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    slow = "".join(code for language, code in blocks(page) if language == "sh")
    for line in re.findall(r"^pgzoo (.*)", slow.replace("\\\n", ""), re.M):
        name, *arguments = shlex.split(line, comments=True)
        parent = click.Context(cli, **cli.context_settings)
        assert cli.commands[name].make_context(name, arguments, parent).params
