"""Runs to report on, made from a real one that a release wrote."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.workers.phases import Phase
from coopcheck.explain.summary import diagnosis_of_gaps
from coopcheck.loading.results import read_run
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.evidence import Evidence
from coopcheck.model.finding import Finding, Level, Related
from coopcheck.model.jobs import Missing
from coopcheck.model.result import Coverage
from coopcheck.model.verdict import PathName, Verdict

RELEASED = Path(__file__).parent.parent / "released" / "0.2.0"
RACE = Finding(
    rule="shared-race",
    message="this load of tile[3] races with a store of invocation 3",
    file="src/mat vec.comp",
    line=41,
    related=(Related(file="src/mat vec.comp", line=37, message="the store"),),
    context=("in invocation (0, 0, 0) of workgroup (0, 0, 0)",),
    fix=("barrier();",),
)
WARNING = Finding(
    rule="undecided", level=Level.WARNING, message="a loop is left open", file="a.comp", line=7
)
NOTE = Finding(rule="out-of-bounds", level=Level.NOTE, message="a robust read", instruction=312)


@cache
def released():
    return read_run(RELEASED / "results.json")


def run_of(*cases, version=None, **changes):
    run = replace(released(), cases=list(cases), selected=len(cases))
    device = replace(run.device, driver_version=version or run.device.driver_version)
    return replace(run, device=device, **changes)


def wrong(id="gemm/mine/wrong", **changes):
    """21 x 19, with the element (2, 3) one too large."""
    return replace(released().cases[0], id=id, **changes)


def passed(id, **changes):
    return replace(replace(released().cases[1], id=id), **changes)


def in_software(id, reason="the device lacks a feature", **changes):
    missing = (Missing(PathName.HARDWARE, reason),)
    return passed(id, verdict=Verdict.SOFTWARE_ONLY, missing=missing, **changes)


def skipped(id, **changes):
    missing = (Missing(PathName.SOFTWARE, "it needs ray queries"),)
    return passed(id, verdict=Verdict.SKIP, missing=missing, paths=(), jobs=(), **changes)


def crashed(id, **changes):
    said = Diagnosis("segmentation fault (signal 11) (dispatch, software authored)")
    ending = {"verdict": Verdict.CRASH, "phase": Phase.DISPATCH, "diagnosis": said}
    return passed(id, **ending, paths=(), jobs=(), spirv_hashes={}, **changes)


def racy(id, **changes):
    said = Diagnosis(str(RACE), fix=RACE.fix)
    return passed(id, verdict=Verdict.INVALID, diagnosis=said, findings=(WARNING, RACE), **changes)


def sampled(id):
    return passed(id, workgroups=Coverage(12, 4096))


def latent(id):
    return racy(id, evidence=Evidence(has_run=True, is_undefined=True, stored=64, judged=64))


def partial(id):
    evidence = Evidence(has_run=True, stored=64, judged=3)
    said = diagnosis_of_gaps(evidence)
    return passed(id, verdict=Verdict.PARTIAL, evidence=evidence, diagnosis=said)


def captured(count=3000):
    """Every 500th from number 1234 on races, and number 2000 is computed wrongly."""

    def dispatch(number):
        name = ("mul_mat_vec", "rms_norm", "soft_max", "rope")[number % 4]
        id = f"capture/{number:06}-{name}"
        case = {
            "kind": "capture",
            "dispatch": number,
            "pipeline": name,
            "label": f"L{number // 40}",
        }
        if number >= 1234 and number % 500 == 234:
            return racy(id, case=case)
        if number == 2000:
            return wrong(id, case=case, verdict=Verdict.DRIVER_FAULT)
        return passed(id, case=case, findings=(NOTE,) * (name == "rope"))

    return run_of(*map(dispatch, range(count)))
