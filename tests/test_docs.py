"""The manual's examples run, its links lead somewhere, and it has every rule."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from coopcheck.loading.cases import load_cases
from coopcheck.model.rules import RULES
from tests.support import ROOT, coopcheck

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    texts = (page.read_text("utf-8") for page in PAGES)
    return [
        block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)
    ]


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "docs" / "examples", tmp_path / "examples")


@pytest.mark.parametrize("session", blocks("console"), ids=lambda text: text[12:40])
def test_a_command_prints_what_is_shown(session, examples):
    for command, *shown in (part.splitlines() for part in session.split("$ ")[1:]):
        printed = coopcheck(*shlex.split(command)[1:], cwd=examples).stdout.splitlines()
        assert [line for line in shown if line != "..." and line not in printed] == [], printed


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: text[:30])
def test_a_case_file_is_taken(text, examples):
    (examples / "shown.toml").write_text(text)
    first, *_ = load_cases([examples / "shown.toml"])
    done = coopcheck("run", "shown.toml", "-k", first.id, cwd=examples)
    assert done.returncode == ("dequant.comp" in text), done.stdout + done.stderr


@pytest.mark.parametrize("script", blocks("python"), ids=lambda text: text[:16])
def test_a_script_runs(script, examples):
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=examples, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert heading in [each.lower().replace(" ", "-") for each in headings], heading


def test_every_rule_has_its_entry():
    text = (ROOT / "docs" / "reference" / "rules.md").read_text("utf-8")
    for name, rule in RULES.items():
        assert f"`{name}`" in text
        assert (f"`{name}`*" in text) == rule.endangers, name
