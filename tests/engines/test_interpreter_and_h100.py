"""Gives the interpreter the dispatches that an H100 was given, and compares their outputs."""

import numpy as np

from coopcheck.checking.bounds import disputed
from coopcheck.checking.preparation import dispatch_of
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.model.jobs import Job
from tests.recording import FOLDER, Playback

EVERY = 3  # of the fuzzer's layouts


class Compiling(Playback):
    def dispatches(self, case, compiler):
        self._case_id, self.compile = case.id, compiler.compile
        plan = case.parameters.plan(case.rng(0), self.info)
        jobs = [job for job in plan.jobs if isinstance(job, Job) and job.path == "hardware"]
        return [dispatch_of(job, plan.buffers(), self) for job in jobs]


def test_the_h100_leaves_the_interpreter_only_where_it_leaves_numpy(compiler):
    h100, judge = Compiling(FOLDER / "h100.npz"), Playback(FOLDER / "h100.npz")
    legal = [c for i, c in h100.cases.items() if not (c.parameters.objection() or "mutant" in i)]
    fuzzed = [case for case in legal if case.id.startswith("tensor/fuzz/")]
    differs, is_faulty, errors, bounds = {}, {}, [], []
    for case in [*(case for case in legal if case not in fuzzed), *fuzzed[::EVERY]]:
        is_faulty[case.id] = judge.check(case.id).verdict == "driver-fault"
        differs[case.id] = False
        for dispatch in h100.dispatches(case, compiler):
            reference = Interpreter(subgroup_size=32, workgroups="all").run(dispatch)
            errors += [f"{case.id}: {each}" for each in reference.findings if each.level == "error"]
            bounds += [each.bounds for stores in reference.written.values() for each in stores]
            differs[case.id] |= bool(disputed(reference, Vulkan(h100).run(dispatch)))
    assert differs == is_faulty
    assert not errors, "\n".join(errors)
    assert 0 < sum(differs.values()) < len(differs) / 4
    assert np.isfinite(np.concatenate(bounds)).mean() > 0.99
