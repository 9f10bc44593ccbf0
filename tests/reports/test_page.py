"""The HTML report, in a real browser."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from msgspec.structs import replace

from harness.reports.page import as_html
from harness.suite.history.reading import read_run
from tests import mutants
from tests.support import run_to_json

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
NAME = "</script><img src=x onerror=alert(1)>/*DATA*/"

# Runs after the page's own script, and leaves what it saw in the title.
VISIT = """<script>
const seen = { rows: document.querySelectorAll("tbody tr").length, count: $("#count").value,
               heading: $("h2").textContent, images: document.images.length };
const box = $("#zoom").getBoundingClientRect();
$("#zoom").dispatchEvent(new PointerEvent("pointermove",
    { clientX: box.left + 17.5 * ELEMENT, clientY: box.top + 9.5 * ELEMENT }));
seen.pointed = $("#pointed").textContent;
$("#show").value = "regressions";
$("#filters").dispatchEvent(new Event("input"));
seen.filtered = $("#count").value;
document.title = JSON.stringify(seen);
</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "a.comp").write_text(mutants.ANY_DEVICE[0].source())
    (folder / "a.toml").write_text(f'kind="gemm"\nname="{NAME}"\nm=21\nn=19\nk=37\nshader="a.comp"')
    run_to_json(folder, folder / "a.toml")
    run = read_run(folder / "results.json")
    [failed] = run.cases
    passed = replace(failed, verdict="pass", diagnosis=None, disagreements=(), heat_map=None)
    many = [replace(passed, id=f"gemm/many/{n}") for n in range(9999)]
    return as_html(
        [replace(run, cases=[*many, passed]), replace(run, cases=[*many, failed])]
    ).decode()


def test_the_page_is_self_contained_and_names_stay_text(page):
    assert not re.search(r"https?:|<img|<link", page)
    assert page.count("</script>") == 2


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_visitor_filters_cases_and_points_at_an_element(page, tmp_path):
    (tmp_path / "page.html").write_text(page.replace("</body>", VISIT), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *flags, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(unescape(re.search("<title>(.*)</title>", dom)[1]))

    assert (seen["rows"], seen["count"], seen["filtered"]) == (200, "10000 of 10000", "1 of 10000")
    assert NAME in seen["heading"]
    assert seen["images"] == 0
    pointed = dict(re.split(" {2,}", line) for line in seen["pointed"].splitlines())
    assert pointed["element"] == "(9, 17)"
    assert int(pointed["software authored"]) == int(pointed["numpy"]) + 1
