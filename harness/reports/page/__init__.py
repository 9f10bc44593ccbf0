"""One or more runs as a self-contained HTML page. Its script shows all data as text only."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from harness.base.timing import milliseconds
from harness.check.result import Result, Run
from harness.reports import bench_view, case_view, device_view, diff_view
from harness.suite.history.changes import regressions, steps

_FOLDER = Path(__file__).parent


def as_html(runs: Sequence[Run]) -> bytes:
    cases: dict[str, list[object]] = {}
    for number, run in enumerate(runs):
        for result in run.cases:
            cases.setdefault(result.id, [None] * len(runs))[number] = _cell(result)
    compared = steps(runs)
    data = {
        "runs": [
            {
                "label": label,
                "title": device_view.title(run.device),
                "note": f"{run.compiler}, seed {run.seed}"
                + ("" if run.is_complete else ", incomplete"),
            }
            for run, label in zip(runs, diff_view.labels(runs), strict=True)
        ],
        "cases": list(cases.items()),
        "changed": sorted({change.id for step in compared for change in step.changes}),
        "regressed": sorted({regression.id for regression in regressions(runs)}),
        "diff": "\n".join(map(str, diff_view.lines(runs))) if compared else "",
    }
    html, style, script = (
        (_FOLDER / f"page.{kind}").read_bytes() for kind in ("html", "css", "js")
    )
    # Without a "<", no text can end the script element that holds the data.
    encoded = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    return (
        html.replace(b"/*STYLE*/", style)
        .replace(b"/*SCRIPT*/", script)
        .replace(b"/*DATA*/", encoded)
    )


def _cell(result: Result) -> dict[str, object]:
    text = [*case_view.explanation(result), *case_view.evidence(result, brief=False)]
    text += bench_view.details(result.timing) if result.timing else []
    text += [f"  The {each.path} path did not run: {each.reason}" for each in result.missing]
    return {
        "verdict": result.verdict,
        "expected": result.expect == result.verdict,
        "finding": not result.as_expected,
        "text": "\n".join([f"  Ran: {', '.join(result.jobs) or 'nothing'}", *text]),
        "heat": result.heat_map,
        "time": result.timing and milliseconds(result.timing.seconds),
    }
