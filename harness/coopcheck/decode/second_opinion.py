"""When a GPU's own software path disagrees with numpy, lavapipe says whose fault that is."""

from collections.abc import Callable

from msgspec.structs import replace

from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.result import Result
from coopcheck.model.verdict import CLEAN, Verdict


def weigh(
    on_gpu: Result, on_lavapipe: Result | None, without_subnormals: Callable[[], Result]
) -> Result:
    assert on_gpu.diagnosis

    def noting(verdict: Verdict, remark: str) -> Result:
        assert on_gpu.diagnosis
        summary = f"{on_gpu.diagnosis.summary} {remark}"
        return replace(
            on_gpu, verdict=verdict, diagnosis=replace(on_gpu.diagnosis, summary=summary)
        )

    if on_lavapipe is None or on_lavapipe.verdict == Verdict.SKIP:
        return noting(on_gpu.verdict, "No lavapipe was at hand for a second opinion.")
    if on_lavapipe.verdict not in CLEAN:
        return noting(on_gpu.verdict, "It fails on lavapipe too.")
    if (normal := without_subnormals()).verdict in CLEAN:
        remark = (
            "This device flushes subnormal scales to zero, as Vulkan allows; they are left out."
        )
        return replace(normal, diagnosis=Diagnosis(remark))
    return noting(
        Verdict.DRIVER_FAULT,
        "The same callback is right on lavapipe, so unless it relies on undefined behaviour, "
        "this driver miscompiles it.",
    )
