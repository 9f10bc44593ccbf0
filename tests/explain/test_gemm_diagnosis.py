"""Seeded mistakes in a product really run, and each is named from its output alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.loading.cases import load_cases
from coopcheck.model.jobs import Shader
from coopcheck.model.options import CheckOptions
from coopcheck.runner.pipeline import check
from coopcheck.runner.runner import Runner
from tests.gemm_mutants import KERNEL, OWN, OWN_KERNEL, TRACKED, UNEXPLAINED
from tests.mutants import Mutant, edited
from tests.support import make_case, run_one, run_to_json

LEAVE_THEIR_OPERANDS = (
    *("a-transposed", "transpose-ignored", "two-orders", "bytes-given", "c-bytes-given"),
    *("other-pitch", "offset-ignored", "k-overrun", "no-guard", "no-guard-packed"),
)


def own_case(folder, name, edits, **keys):
    text = KERNEL.read_text()
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    (folder / f"{name}.comp").write_text(text)
    return make_case(id=name, shader=str(folder / f"{name}.comp"), **OWN | keys)


@pytest.fixture(scope="module")
def results(lavapipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    cases = [own_case(folder, name, each[0], **each[1]) for name, each in OWN_KERNEL.items()]
    cases += [own_case(folder, name, edits) for name, (edits, _) in UNEXPLAINED.items()]
    cases += [own_case(folder, "right", {}, batch=2, alpha=-2, beta=0.5, a_offset=3)]
    return {result.id: result for result in Runner(lavapipe).run(cases)}


def test_the_kernel_itself_is_right(results):
    assert (results["right"].verdict, results["right"].elements) == ("pass", 2 * 21 * 19)


@pytest.mark.parametrize("name", OWN_KERNEL)
def test_a_mistake_is_named(name, results):
    diagnosis, (_, _, mistake, words) = results[name].diagnosis, OWN_KERNEL[name]
    verdict = "invalid" if name in LEAVE_THEIR_OPERANDS else "shader-fault"
    assert (results[name].verdict, diagnosis.mistake) == (verdict, mistake), diagnosis
    assert ("guard-band" in {each.rule for each in results[name].findings}) == (
        verdict == "invalid"
    )
    assert words in diagnosis.cause
    assert diagnosis.cause in diagnosis.summary


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_what_no_explanation_reproduces_is_unexplained_and_placed(name, results):
    assert results[name].diagnosis.cause is None
    assert (
        f"unexplained; the errors lie in {UNEXPLAINED[name][1]}" in results[name].diagnosis.summary
    )


@pytest.mark.parametrize(
    ("case_id", "file", "old", "new", "mistake"), TRACKED, ids=lambda v: v[:24]
)
def test_the_default_suite_catches_and_names_each_tracked_kind_of_fault(
    case_id, file, old, new, mistake, lavapipe, tmp_path
):
    [case] = [case for case in load_cases(patterns=[case_id]) if case.id == case_id]
    tree = Mutant("tracked", file, old, new, {}, None).shader_tree(tmp_path)
    result = run_one(case, lavapipe, shaders=tree)
    assert (result.verdict, result.diagnosis.mistake) == ("driver-fault", mistake), result.diagnosis


@pytest.mark.parametrize("kernel", ["plain", "khr"])
def test_an_f16_accumulator_that_the_data_overflows_is_not_the_drivers_fault(kernel, lavapipe):
    case = make_case("gemm", m=16, n=16, k=64, kernel=kernel, accumulator="f16", data="large")
    result = run_one(case, lavapipe)
    assert (result.verdict, result.diagnosis.mistake) == ("shader-fault", "accumulator-overflow")
    assert result.diagnosis.fix == ("accumulate in f32",)


def test_a_kernel_that_sums_differently_when_pitched_is_caught_within_the_bound(lavapipe, tmp_path):
    backwards = {
        "const WIDE x": "const uint u = lda == K ? t : K - 1 - t;\n#define t u\nconst WIDE x"
    }
    case = own_case(tmp_path, "backwards", backwards, data="random", a_pitch=40)
    result = run_one(case, lavapipe)
    assert result.verdict == "shader-fault"
    assert "their bits change when the same operands are packed" in result.diagnosis.summary


def test_a_sweep_is_one_line_with_its_rule(tmp_path):
    done, cases = run_to_json(tmp_path, "-k", "reports/loop-bound")
    rule = "fails when K > 8 and K mod 4 is 1 or 2, only with a run-time bound"
    [line] = [line for line in done.stdout.splitlines() if rule in line]
    assert "works with a literal bound, unrolling by two" in line
    assert done.stdout.count("reports/loop-bound/seeded-mistake/") == 1
    assert (
        cases["reports/loop-bound/seeded-mistake/k=1021,loop=runtime"]["diagnosis"]["rule"] == rule
    )


@pytest.mark.parametrize(
    ("edits", "keys", "said"),
    [
        ({}, {"push": ["m"]}, "has 48 bytes of push constants, and the case's `push` gives 4"),
        ({}, {"bindings": ["c", "a", "b"]}, "uses binding 3, and the case's `bindings` end at 2"),
        ({"(binding = 3)": "(set = 1, binding = 3)"}, {}, "not a single storage buffer in set 0"),
    ],
)
def test_a_kernel_that_does_not_fit_its_case_never_runs(edits, keys, said, lavapipe, tmp_path):
    with pytest.raises(SourceError) as raised:
        run_one(own_case(tmp_path, "misfit", edits, **keys), lavapipe)
    assert str(raised.value).startswith(f"{tmp_path / 'misfit.comp'}: ")
    assert said in str(raised.value)


def test_a_kernel_may_come_as_spirv_and_must_be_whole(lavapipe, compiler, tmp_path):
    spirv = compiler.compile(Shader.of(str(KERNEL), {"NARROW": "float16_t", "WIDE": "float"}))
    case = make_case(**OWN | {"defines": None}, shader=str(tmp_path / "kernel.SPV"))
    (tmp_path / "kernel.SPV").write_bytes(spirv)
    assert run_one(case, lavapipe).verdict == "pass"
    (tmp_path / "kernel.SPV").write_bytes(spirv[:1000])
    with pytest.raises(SourceError, match="not valid SPIR-V"):
        run_one(case, lavapipe)


def test_interleaved_parts_read_as_planar_are_named(lavapipe, tmp_path):
    planar = (
        '#include "gemm/operands.glsl"\n#undef a_element\n'
        "#define a_element(r, t) SUM(a[p.a_offset + (a_part * p.m + r) * p.k + t])"
    )
    (tmp_path / "a.comp").write_text(
        edited("gemm/loop.comp", '#include "gemm/operands.glsl"', planar)
    )
    keys = {"complex": "interleaved", "padding": "none", "shader": str(tmp_path / "a.comp")}
    result = run_one(make_case("gemm", m=9, n=8, k=7, **keys), lavapipe)
    assert result.diagnosis.cause == "planar and interleaved are mixed up in A"


@pytest.mark.parametrize(
    ("is_sound", "verdict", "said"),
    [
        (True, "driver-fault", "the device's error is more than Vulkan allows"),
        (False, "shader-fault", "the optimiser is at fault"),
    ],
)
def test_the_interpreter_settles_a_fault_that_only_optimised_spirv_has(
    is_sound, verdict, said, lavapipe, compiler, tmp_path
):
    case = make_case("gemm", m=9, n=8, k=7, optimised=True)
    plan = case.parameters.plan(case.rng(0), lavapipe.setup.info)
    right = bytearray(plan.output.contents())
    plan.output.placement.view(right, plan.output.component.dtype)[...] = plan.output.expected
    plain = set()

    def compile(shader):
        if shader.optimised and not is_sound:  # as if it had dropped a term
            (tmp_path / "a.comp").write_text(edited(shader.file, "i = 0; i <", "i = 1; i <"))
            shader = replace(shader, file=str(tmp_path / "a.comp"))
        if not shader.optimised:
            plain.add(compiler.compile(shader))
        return compiler.compile(shader)

    def run(dispatch, label):
        if dispatch.spirv in plain:
            return bytes(right)
        # Either the driver stores nothing, or it does what the wrong SPIR-V says.
        return plan.output.contents() if is_sound else Interpreter(8).run(dispatch).joined()

    device = SimpleNamespace(info=lavapipe.setup.info, compile=compile, run=run, run_afresh=run)
    result = check(case, 0, device, CheckOptions(localise=False))
    assert result.verdict == verdict
    assert said in result.diagnosis.summary


def test_an_overflow_of_f32_is_not_called_one_of_f16(lavapipe, tmp_path):
    np.save(tmp_path / "large.npy", np.full((4, 4), 1e30, np.float32))
    files = dict.fromkeys(("a_file", "b_file"), str(tmp_path / "large.npy"))
    result = run_one(make_case("gemm", m=4, n=4, k=4, type="f32", **files), lavapipe)
    assert result.verdict == "shader-fault"
    assert "sums in f32 end at 3.4e+38" in result.diagnosis.cause
    assert result.diagnosis.fix == ("scale the data down",)
