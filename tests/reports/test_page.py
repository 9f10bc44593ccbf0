"""The HTML report, in a real browser."""

import os
import re
import shutil
from fnmatch import fnmatchcase

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.verdict import Verdict
from coopcheck.reports.page import as_html
from tests.reports.runs import (
    captured,
    crashed,
    in_software,
    latent,
    partial,
    passed,
    racy,
    run_of,
    sampled,
    skipped,
    wrong,
)

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]  # it needs no network
NAME = "gemm/</script><img src=x onerror=alert(1)>/*DATA*/"
CAUSE = "the last tile of K is dropped " + "because_of_a_very_long_name_" * 12
MANY = [passed(f"gemm/khr/tiles/m={m},type={t}") for m in range(15) for t in ("f16", "F32")]

expect.set_options(timeout=60_000)


def explained(id, **changes):
    summary = f"1 wrong value.\ncause: {CAUSE}; this reproduces the output"
    said = Diagnosis(summary, cause=CAUSE, mistake="dropped", rule="fails when K > 64")
    return wrong(id, diagnosis=said, **changes)


def mixed():
    return run_of(
        *MANY,
        explained("gemm/mine/k=65", heat_map=None),
        explained("gemm/mine/k=66", derivation=("y[2, 3] = -388", "  faulty.comp:20  sum += 1")),
        racy("ops/mine/race"),
        racy("reports/on-purpose", expect=Verdict.INVALID),
        wrong("reports/known", verdict=Verdict.DRIVER_FAULT, expect=Verdict.DRIVER_FAULT),
        in_software("tensor/a", "the device lacks tensor addressing"),
        in_software("decode/b", "the device lacks block loads"),
    )


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        (pytest.fail if os.getenv("CI") else pytest.skip)("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.fixture(scope="module")
def tabs(browser):
    """A new one costs more than most tests."""
    return {
        width: browser.new_page(viewport={"width": width, "height": 800}, has_touch=width < 500)
        for width in (1280, 390)
    }


@pytest.fixture
def visit(tabs, tmp_path):
    errors, opened = [], []

    def note(error):
        errors.append(error)

    def open_page(*runs, width=1280, theme="light"):
        path, page = tmp_path / f"{len(opened)}.html", tabs[width]
        path.write_bytes(as_html(runs))
        opened.append(page)
        page.on("pageerror", note)
        page.emulate_media(color_scheme=theme)
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in set(opened):
        page.remove_listener("pageerror", note)
    assert errors == []


def listed(page):
    return page.locator("#list .id").all_inner_texts()


def pointed(page):
    names, values = (page.locator(f"#pointed {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def test_the_page_is_self_contained():
    page = as_html([run_of(wrong(NAME))]).decode()
    assert not re.search(r"https?:|<img|<link", page)
    assert page.count("</script>") == 2


def test_names_stay_text_and_ten_thousand_cases_come_a_page_at_a_time(visit):
    many = [passed(f"gemm/many/{n}") for n in range(9999)]
    page = visit(run_of(*many, passed(NAME)), run_of(*many, wrong(NAME)))
    assert (len(listed(page)), page.inner_text("#count")) == (200, "10,000 of 10,000")
    assert (page.inner_text("h2"), page.locator("img").count()) == (NAME, 0)
    page.select_option("#show", "regressions")
    assert listed(page) == [NAME]


@pytest.mark.parametrize(
    ("run", "tone", "said"),
    [
        (run_of(*MANY), "good", "No findings."),
        (run_of(*MANY, skipped("ops/a")), "doubt", "No findings, but 1 case was NOT checked."),
        (run_of(sampled("ops/a")), "doubt", "12 of 4,096 workgroups"),
        (run_of(*MANY, selected=600), "doubt", "Stopped early: 570 cases did not run."),
        (run_of(*MANY, partial("ops/a")), "doubt", "Checked 30 of 31 cases in full."),
        (run_of(), "good", "No findings."),
    ],
)
def test_it_opens_with_the_outcome(run, tone, said, visit):
    outcome = visit(run).locator("#outcome")
    assert (outcome.get_attribute("class"), said in outcome.inner_text()) == (tone, True)


def test_findings_are_grouped_by_cause_and_rule_with_the_most_telling_case(visit):
    page = visit(mixed())
    race, dropped = page.locator("#groups .group").all_inner_texts()
    assert "[shared-race]" in race and "mat vec.comp:41" in race
    assert "gemm/mine fails when K > 64" in dropped and "2 cases, such as gemm/mine/k=66" in dropped
    assert page.locator("#detail .finding .badge").all_inner_texts() == ["error", "warning"]

    page.click("#groups >> text=2 cases")
    assert listed(page) == ["gemm/mine/k=65", "gemm/mine/k=66"]
    assert page.inner_text("h2") == "gemm/mine/k=66"
    heat, derivation = (page.locator(part).bounding_box() for part in ("#zoom", "#derivation"))
    assert derivation["x"] > heat["x"] + heat["width"]
    assert derivation["y"] < heat["y"] + heat["height"]


def test_expected_failures_are_marked_in_words(visit):
    page = visit(mixed())
    page.select_option("#show", "expected")
    badges = page.locator("#list .badge").all_inner_texts()
    assert badges == ["invalid, expected", "driver-fault, known fault"]


def test_cases_that_missed_the_hardware_path_are_listed_with_their_reasons(visit):
    page = visit(mixed())
    page.select_option("#show", label="missed the hardware path")
    assert listed(page) == ["tensor/a", "decode/b"]
    assert "the device lacks block loads" in page.inner_text("#list")
    assert page.inner_text("h2") == "tensor/a"  # the detail follows the filter
    page.fill("#search", "nothing like it")
    assert page.inner_text("#detail") == "No case matches."


def test_search_works_as_dash_k_does(visit):
    run = run_of(*MANY, passed("ops/a[1]+(b)"))
    page = visit(run)
    for pattern in ("KHR*f32", "m=1?,", "m=[2-4],*16", "m=[!0-8],", "+(b", "a[", "[[]1]", "f16*m"):
        page.fill("#search", pattern)
        wanted = f"*{pattern.lower()}*"
        assert listed(page) == [c.id for c in run.cases if fnmatchcase(c.id.lower(), wanted)]


def test_back_keeps_the_filters_the_list_and_the_detail_together(visit):
    page = visit(mixed())
    page.select_option("#show", "pass")
    page.fill("#search", "m=14")
    page.click("#list tbody tr:last-child td:first-child")  # not the badge
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("h2")).to_have_text("gemm/khr/tiles/m=14,type=F32")
    assert (page.input_value("#search"), page.input_value("#show")) == ("m=14", "pass")
    assert len(listed(page)) == 2
    page.go_back()
    page.go_back()
    expect(page.locator("#count")).to_have_text("30 of 37")
    assert (page.input_value("#search"), page.input_value("#show")) == ("", "pass")


@pytest.mark.parametrize("width", [1280, 390])
def test_nothing_is_cut_off_or_scrolls_sideways(width, visit):
    long = explained("gemm/" + "long" * 40)
    for runs in ([run_of(long)], [run_of(passed(long.id)), run_of(long), run_of(long)]):
        page = visit(*runs, width=width)
        assert CAUSE in page.inner_text("#detail .cause")
        parts = page.locator("html, #detail, .cause, .group, pre, .scroll:has(#list)")
        assert not any(parts.evaluate_all("all => all.map(e => e.scrollWidth > e.clientWidth)"))


def test_on_a_phone_a_tapped_case_comes_into_view_and_its_heat_map_takes_taps(visit):
    page = visit(run_of(*MANY, wrong("reports/last", expect=Verdict.SHADER_FAULT)), width=390)
    page.tap("#list tbody tr:last-child")
    assert page.inner_text("h2") == "reports/last"
    expect(page.locator("h2")).to_be_in_viewport()
    size = page.locator("#zoom").bounding_box()["width"] / 19
    page.tap("#zoom", position={"x": 17.5 * size, "y": 9.5 * size})
    assert pointed(page)["element"] == "(9, 17)"
    page.tap("#back")
    expect(page.locator("#list tbody tr:last-child")).to_be_in_viewport()


def test_the_heat_map_takes_keys_and_labels_expected_and_actual(visit):
    page = visit(run_of(wrong()))
    seen = pointed(page)
    assert (seen["expected (numpy)"], seen["actual (software authored)"]) == ("-389", "-388")
    assert "expected (numpy)" in page.locator(".values th").all_inner_texts()
    for key in ("ArrowDown", *["ArrowLeft"] * 5):
        page.press("#zoom", key)
    assert pointed(page)["element"] == "(3, 0)"


def test_it_has_a_dark_theme(visit):
    def lightness(theme, part):
        page = visit(run_of(wrong()), theme=theme)
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    assert lightness("dark", "backgroundColor") < 40 < 200 < lightness("dark", "color")
    assert lightness("light", "backgroundColor") > 240


def test_a_crash_shows_where_it_happened(visit):
    page = visit(run_of(*MANY, crashed("gemm/wild")))
    assert page.inner_text("h1") == "1 finding."
    assert "segmentation fault (signal 11) (dispatch" in page.inner_text("#detail")


def test_a_diff_leads_with_the_regressions_what_they_share_and_the_spirv(visit):
    bad = {"verdict": Verdict.DRIVER_FAULT, "diagnosis": Diagnosis("3 wrong values.")}
    broken = [replace(each, **bad) for each in MANY[:2]]
    edited = replace(MANY[2], **bad, spirv_hashes={"software tiled": "other"})
    page = visit(
        run_of(*MANY, version="1"),
        run_of(*broken, *MANY[2:], version="2"),
        run_of(*MANY[:2], edited, *MANY[3:], version="3"),
    )
    assert page.inner_text("h1") == "3 regressions."
    both, one = page.locator("#groups .group").all_inner_texts()
    assert "First bad in llvmpipe 2; first fixed in llvmpipe 3." in both
    assert "They share: ids under gemm/khr/tiles/; m = 9" in both
    assert "The SPIR-V did not change." in both
    assert "not fixed" in one and "The SPIR-V changed in 1 of 1" in one
    assert "3 wrong values." in page.inner_text("#detail")
    page.click("#detail >> text=llvmpipe 3: pass")
    assert "3 wrong values." not in page.inner_text("#detail")


def test_a_diff_with_a_run_that_stopped_early_is_not_green(visit):
    page = visit(run_of(*MANY), run_of(*MANY[:3], selected=30))
    assert page.get_attribute("#outcome", "class") == "doubt"
    assert "run 2 stopped after 3 of 30 cases" in page.inner_text("h1")
    assert page.locator("#list >> text=not run").count() == 27


def test_dispatches_stay_in_order_with_the_first_bad_one_open(visit):
    page = visit(captured())
    assert page.inner_text("h1") == "First bad dispatch: number 1234, soft_max (L30)."
    assert page.inner_text("h2") == page.inner_text("tr[aria-current] .id")
    assert page.inner_text("h2") == "capture/001234-soft_max"
    page.click("#earlier")
    assert [int(id[8:14]) for id in listed(page)] == list(range(1029, 1429))
    page.select_option("#show", "shader rope")
    assert page.inner_text("#count") == "750 of 3,000"


def test_each_gap_in_the_headline_leads_to_its_cases(visit):
    own = in_software("ops/own", case={"kind": "gemm", "shader": "/a.comp"})
    page = visit(run_of(*MANY, in_software("tensor/a"), in_software("tensor/b"), own))
    assert "2 cases were NOT run on the hardware path" in page.inner_text("h1")
    page.click("#gaps >> text=1 case was NOT run as written")
    assert listed(page) == ["ops/own"]


def test_a_latent_fault_comes_after_wrong_values_and_says_that_its_values_were_right(visit):
    page = visit(run_of(latent("a/latent"), passed("a/pass"), wrong("a/wrong")))
    assert listed(page) == ["a/wrong", "a/latent", "a/pass"]
    assert page.locator("#groups .badge").all_inner_texts() == ["shader-fault", "invalid, latent"]
    page.select_option("#show", "latent")
    assert page.inner_text("#values").startswith("Its values came out right")


def test_on_a_phone_the_filters_stay_where_they_are(visit):
    page = visit(mixed(), width=390)
    page.locator("#filters").evaluate("filters => filters.scrollIntoView({ block: 'center' })")
    top = page.locator("#filters").bounding_box()["y"]
    for choice in ("pass", "shader-fault", "missed"):
        page.select_option("#show", choice)
        assert page.locator("#filters").bounding_box()["y"] == pytest.approx(top, abs=2)
    page.fill("#search", "nothing like it")
    assert page.locator("#filters").bounding_box()["y"] == pytest.approx(top, abs=2)


def test_the_list_is_one_tab_stop_and_takes_arrow_keys(visit):
    page = visit(run_of(*MANY))
    page.focus("#show")
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowUp", "Tab"):
        page.keyboard.press(key)
    assert page.inner_text("h2") == MANY[1].id
    expect(page.locator("#detail")).to_be_focused()


def test_a_search_takes_several_words_in_any_order(visit):
    page = visit(run_of(*MANY))
    page.fill("#search", " f16  m=14 ")
    assert listed(page) == ["gemm/khr/tiles/m=14,type=f16"]


def test_a_link_to_an_unknown_id_opens_no_other_case(visit):
    page = visit(mixed())
    page.goto(f"{page.url}#id=gemm/gone")
    expect(page.locator("#detail")).to_have_text("This page has no case gemm/gone.")
    page.click("#list tbody tr:first-child")
    assert page.inner_text("h2") == listed(page)[0]
