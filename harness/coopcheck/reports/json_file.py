"""A run as a result file. docs/reference/results.md describes its keys."""

from msgspec.structs import asdict

from coopcheck.model.result import Run
from coopcheck.reports import outcome
from coopcheck.reports.files import as_json


def run_as_json(run: Run) -> bytes:
    """The key `checked` comes first. It follows from the rest, so readers of a Run ignore it."""
    in_full = sum(map(outcome.is_checked_in_full, run.cases))
    checked = {
        "summary": outcome.extent(run),
        "total": run.capture.seen if run.capture else run.selected,
        "in_full": run.capture.judged if run.capture else in_full,
        "conclusion": outcome.conclusion(run).text,
        "failed": [result.id for result in run.findings if not result.is_latent],
        "latent": [result.id for result in run.findings if result.is_latent],
    }
    return as_json({"schema": run.schema, "checked": checked} | asdict(run))
