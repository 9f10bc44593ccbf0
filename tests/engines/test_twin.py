"""Our own hardware shaders, as an H100 would get them, run here as twins against numpy."""

from collections import defaultdict

import pytest

from harness.base.workers.pool import run_tasks
from harness.check.flow import dispatch_of
from harness.engines.twin import record
from harness.engines.twin.program import Program
from harness.engines.twin.workshop import Settings
from harness.engines.vulkan.session import open_session
from harness.model.jobs import Job
from harness.numerics.compare import compare
from harness.suite.casefile.loader import load_cases
from harness.tools.fuzz.batch import BATCHES_PER_PIPELINE, draw_batch
from harness.tools.linting import Lint
from tests.check.test_recorded_hardware import assert_valid
from tests.support import with_tests_importable
from tests.whole_recording import recorded_device
from tests.whole_support import errors, tools

H100 = recorded_device()
FUZZED = 16
MAX_PRODUCT = 2**21


def hardware_jobs(case):
    plan = case.parameters.plan(case.rng(0), H100)
    return plan, [job for job in plan.jobs if isinstance(job, Job) and job.path == "hardware"]


def sample():
    """A case from the middle of each file, the tuned kernels, and some of the fuzzer's layouts."""
    by_file = defaultdict(list)
    for case in load_cases():
        m, n, k = (getattr(case.parameters, key, None) or 1 for key in "mnk")
        if not case.expect and m * n * k <= MAX_PRODUCT and case.parameters.kind != "shader":
            by_file[case.source.rpartition(":")[0]].append(case)
    numbers = range(0, FUZZED * BATCHES_PER_PIPELINE, BATCHES_PER_PIPELINE)
    fuzzed = [draw_batch(1, number, H100, size=8).case(0) for number in numbers]
    middles = [cases[len(cases) // 2] for cases in by_file.values()]
    tuned = load_cases(patterns=["decode/tuned"])  # each has a shader of its own
    legal = [case for case in (*tuned, *middles, *fuzzed) if not case.parameters.objection()]
    # Setting the block size late is legal too, but the linter and the sanitizer report it.
    return [case for case in legal if not getattr(case.parameters, "block_after_dims", False)]


def run_twin(announce, request):
    setup, case, number = request
    session = open_session(setup, announce)
    plan, jobs = hardware_jobs(case)
    if not jobs:
        return None
    job = jobs[-1 - number % min(2, len(jobs))]  # the largest workgroups have the least to compile
    original = dispatch_of(job, plan.buffers(), session)
    ids = original.constant_ids or range(len(original.constants))
    values = dict(zip(ids, original.constants, strict=True))
    constants = tuple((str(id), value) for id, value in values.items())
    assert not errors(Lint(job.shader, constants, H100).of_spirv(tools(), original.spirv)), case.id

    program = Program(tools(), session.compile, original.spirv, job.shader.file, values)
    sizes = (len(original.buffers), 4 * original.push_words)
    subgroups = (session.info.subgroup_size, H100.subgroup_size)
    twin = program.twin(Settings(*sizes, *subgroups, in_lock_step=True, otherwise=number % 3 == 2))
    assert_valid(twin.spirv)
    dispatch = twin.dispatch(original, tuple(map(len, original.buffers)))
    returned, size = session.run(dispatch, "twin"), len(plan.output.contents())
    assert not record.was_cut_short(returned[size:]), case.id
    assert record.first_report(returned[size:]) is None, case.id
    assert compare(plan.output, returned[:size]).agrees, case.id
    return job.shader.file


@pytest.fixture(scope="module")
def files(lavapipe):
    requests = [(lavapipe.setup, case, number) for number, case in enumerate(sample())]
    outcomes = run_tasks(run_twin, requests, with_tests_importable(lavapipe.launch), 2, 60)
    return [file for _, file in outcomes if file]


def test_our_hardware_shaders_lint_clean_and_their_twins_match_numpy(files):
    assert all(isinstance(file, str) for file in files), files  # a crash would be a Loss
    assert set(files) >= {
        *("gemm/khr.comp", "gemm/nv2.comp", "ops/hardware.comp"),
        *("decode/load.comp", "tensor/load.comp", "tensor/store.comp"),
        *("tuned/khr.comp", "tuned/nv2.comp", "tuned/nv2-subgroup.comp"),
    }
