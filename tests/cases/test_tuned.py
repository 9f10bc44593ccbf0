"""The tuned kernels as cases: their keys, their legality, and what an H100 made of them."""

import pytest
from msgspec.structs import replace

from coopcheck.base.errors import ParameterError
from coopcheck.bench.benchmarks import benchmarks
from coopcheck.compare.changes import Change, steps
from coopcheck.loading.cases import load_cases
from coopcheck.loading.results import read_run
from coopcheck.model.jobs import Job, Missing
from tests.bench_recording import CASES
from tests.recording import FOLDER, Playback
from tests.support import make_case, run_one

KHR = {"kernel": "khr", "m": 256, "n": 256, "k": 256, "tile": [128, 256, 32], "part": [64, 64]}
NV2 = KHR | {"kernel": "nv2", "part": None, "invocations": 256}


@pytest.fixture(scope="module")
def h100_runs():
    return [read_run(FOLDER / f"h100-bench-{number}.json") for number in (1, 2)]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (KHR | {"m": 200}, "multiple of 128"),
        (KHR | {"format": "q4_k", "k": 384}, "multiple of 256"),
        (NV2 | {"unroll": 16}, "multiple of 512"),
        (KHR | {"part": None}, "the khr kernel needs it"),
        (KHR | {"part": [48, 64]}, "must divide the tile"),
        (KHR | {"unroll": 2}, "no such setting"),
        (KHR | {"tile": [128, 256, 8]}, "power of two, from 16"),
        (KHR | {"kernel": "nv2-subgroup"}, "only for Q4_K"),
        (NV2 | {"format": "q4_k"}, "64 columns"),
    ],
)
def test_what_would_leave_the_buffers_is_refused(keys, said):
    with pytest.raises(ParameterError, match=said):
        make_case("tuned", **keys)


@pytest.mark.parametrize(
    ("keys", "limits", "said"),
    [
        (KHR, {"max_shared_bytes": 384 * 80}, None),
        (KHR, {"max_shared_bytes": 384 * 80 - 1}, "maxComputeSharedMemorySize"),
        (NV2, {"max_shared_bytes": 8191}, "maxComputeSharedMemorySize"),  # the driver's reserve
        (KHR, {"max_invocations": 128}, "maxComputeWorkGroupInvocations"),
        (KHR, {"shapes": ()}, "no f16 to f32 shape"),
        (NV2 | {"invocations": 512}, {}, "no shape at workgroup scope"),
        (NV2 | {"invocations": 128}, {}, "over 128 sums"),
        (KHR | {"part": [16, 32], "tile": [64, 128, 32]}, {}, "does not divide evenly"),
    ],
)
def test_a_tiling_beyond_the_device_is_never_compiled(keys, limits, said, h100_runs):
    job = make_case("tuned", **keys).parameters.job(replace(h100_runs[0].device, **limits))
    assert isinstance(job, Missing if said else Job)
    assert not said or said in job.reason


def test_every_tiling_is_a_case_that_suits_an_h100_and_compiles(h100_runs, compiler):
    device = h100_runs[0].device
    cases = [case.parameters for case in load_cases(patterns=["/tuned/"], suite="full")]
    for shader in {case.job(device).shader for case in cases}:
        assert compiler.compile(shader)
    timed = [each.parameters for benchmark in benchmarks(device) for each in benchmark.candidates]
    in_suite = {(case.format, case.kernel, case.tiling) for case in cases}
    assert {(each.format, each.kernel, each.tiling) for each in timed} < in_suite


@pytest.mark.parametrize("format", ["f16", "q4_k"])
def test_the_longest_k_stays_under_the_loop_limit_of_lavapipe(format, lavapipe):
    sizes = {"m": 16, "n": 32, "k": 16384, "tile": [16, 16, 16], "part": [16, 16]}
    case = make_case("tuned", kernel="khr", format=format, **sizes)
    assert run_one(case, lavapipe).verdict == "pass"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_an_h100_stays_within_the_bound_through_each_callback(case):
    result = Playback(FOLDER / "h100-tuned.npz").check(case.id)
    assert (result.verdict, result.paths) == ("pass", ("numpy", "software", "hardware"))


def test_two_runs_of_an_h100_agree_and_a_tenth_more_would_show(h100_runs):
    first, second = h100_runs
    assert steps([first, second])[0].changes == []
    slowed = [
        replace(case, timing=replace(case.timing, seconds=1.1 * case.timing.seconds))
        for case in second.cases
        if case.id == "gemm/bench/khr"
    ]
    [step] = steps([first, replace(second, cases=slowed)])
    assert [each.id for each in step.changes if each.change == Change.SLOWER] == ["gemm/bench/khr"]
