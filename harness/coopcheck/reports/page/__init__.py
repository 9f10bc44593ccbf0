"""One or more runs as a self-contained HTML page. Its scripts show all data as text only."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from coopcheck.model.result import Run
from coopcheck.reports import device_view, diff_view
from coopcheck.reports.page.cells import cell
from coopcheck.reports.page.outcome import of_one_run, of_several_runs
from coopcheck.reports.places import is_captured
from coopcheck.reports.wording import noun_for

_FOLDER = Path(__file__).parent
_SCRIPTS = ("elements.js", "heat_map.js", "detail.js", "outcome.js", "list.js")


def as_html(runs: Sequence[Run], notes: Sequence[str] = ()) -> bytes:
    """`notes` are lines for the top of the page."""
    cases: dict[str, list[object]] = {}
    for number, run in enumerate(runs):
        for result in run.cases:
            cases.setdefault(result.id, [None] * len(runs))[number] = cell(result)
    results = [result for run in runs for result in run.cases]
    is_capture = any(map(is_captured, results))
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
        "noun": noun_for(results),
        "notes": notes,
        "ordered": is_capture,
        "outcome": of_one_run(runs[0]) if len(runs) == 1 else of_several_runs(runs),
    }
    html, style = ((_FOLDER / f"page.{kind}").read_bytes() for kind in ("html", "css"))
    script = b"\n".join((_FOLDER / name).read_bytes() for name in _SCRIPTS)
    # Without a "<", no text can end the script element that holds the data.
    encoded = msgspec.json.encode(data).replace(b"<", b"\\u003c")
    return (
        html.replace(b"/*STYLE*/", style)
        .replace(b"/*SCRIPT*/", script)
        .replace(b"/*DATA*/", encoded)
    )
