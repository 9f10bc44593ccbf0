"""Operands in any storage: the numpy model against plain indexing, and against the shaders."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.base.resources import CASES
from coopcheck.loading.cases import load_cases
from coopcheck.model.capabilities import Shape
from coopcheck.model.jobs import Job
from coopcheck.runner.runner import Runner
from tests.recording import FOLDER, Playback
from tests.support import coopcheck, make_case, run_one, run_to_json

H100 = Playback(FOLDER / "h100.npz").info
SMALL = 'kind = "gemm"\nm = 4\nn = 5\nk = 6\n'


def plan_of(device=H100, **keys):
    case = make_case("gemm", **keys)
    return case.parameters.plan(case.rng(0), device)


@st.composite
def storages(draw):
    keys = {size: draw(st.integers(1, 20)) for size in "mnk"}
    keys |= {"batch": draw(st.integers(1, 3)), "alpha": draw(st.sampled_from([1, -2, 0.3]))}
    keys |= {
        "beta": draw(st.sampled_from([0, 1, -0.7])),
        "kernel": draw(st.sampled_from(["plain", "khr"])),
    }
    keys |= {key: draw(st.booleans()) for key in ("transpose_a", "transpose_b")}
    keys["data"] = draw(st.sampled_from(["exact", "random"]))
    keys["complex"] = draw(st.sampled_from([None, "planar", "interleaved"]))
    for x in "abc":
        keys[f"{x}_order"] = draw(st.sampled_from(["row-major", "column-major"]))
        keys[f"{x}_pitch"] = draw(st.integers(20 * (x == "c"), 40))
        keys[f"{x}_offset"] = draw(st.sampled_from([0, 0, 1, 8]))
        keys[f"{x}_batch_stride"] = draw(st.integers(800 * (x == "c"), 900))
    return keys


def test_random_storages_give_no_false_alarm(lavapipe):
    cases = []

    @settings(max_examples=150)
    @given(storages())
    def collect(keys):
        cases.append(make_case("gemm", id=str(keys), **keys))

    collect()
    assert {r.id: r.diagnosis for r in Runner(lavapipe).run(cases) if r.verdict != "pass"} == {}


def test_the_keys_mean_what_they_mean_in_blas():
    keys = {"order": "column-major", "transpose_a": True, "a_pitch": 7, "a_offset": 3, "batch": 2}
    plan = plan_of(
        m=4, n=5, k=6, type="f32", a_batch_stride=50, b_pitch=9, b_batch_stride=0, **keys
    )
    a, b = (np.frombuffer(each, np.float32) for each in plan.buffers()[:2])
    a, b = a[np.isfinite(a).argmax() :], b[np.isfinite(b).argmax() :]
    due = [
        [sum(a[z * 50 + i * 7 + t] * b[j * 9 + t] for t in range(6)) for j in range(5)]
        for z in range(2)
        for i in range(4)
    ]
    np.testing.assert_array_equal(plan.output.expected, due)


def test_the_storage_does_not_change_the_values():
    packed = plan_of(m=9, n=8, k=7, data="random")
    pitched = plan_of(m=9, n=8, k=7, data="random", a_within=[50, 50], c_order="column-major")
    np.testing.assert_array_equal(packed.output.expected, pitched.output.expected)


def test_five_values_stand_for_the_reports_matrix():
    [case] = load_cases(patterns=["one-to-five/kernel=plain"])
    a = case.parameters.plan(case.rng(0), H100).inputs[0]
    assert a.values.reshape(3, 3).tolist() == [[1, 2, 3], [2, 3, 4], [3, 4, 5]]
    assert np.isfinite(np.frombuffer(a.contents(), np.float16)).sum() == 5


@pytest.mark.parametrize("complex_", ["planar", "interleaved"])
def test_inputs_come_from_npy_files(complex_, tmp_path):
    rng = np.random.RandomState(0)
    a, b, c = (rng.randint(-9, 9, (*shape, 2)) @ [1, 1j] for shape in [(6, 4), (6, 5), (4, 5)])
    for name, values in zip("abc", (np.asfortranarray(a), b.astype(">c8"), c), strict=True):
        np.save(tmp_path / f"My {name}.npy", values)
    files = "".join(f'{x}_file = "My {x}.npy"\n' for x in "abc")
    text = f'{SMALL}{files}complex = "{complex_}"\ntranspose_a = true\nbeta = 2'
    (tmp_path / "a.toml").write_text(text)
    [case] = load_cases([tmp_path / "a.toml"])
    expected = case.parameters.plan(case.rng(0), H100).output.expected
    np.testing.assert_array_equal(expected @ [1, 1j], a.T @ b + 2 * c)
    assert run_to_json(tmp_path, tmp_path / "a.toml")[1]["gemm/a"]["verdict"] == "pass"


@pytest.mark.parametrize("scale", [1, 0])
def test_subnormal_and_unrounded_inputs_give_no_false_alarm(scale, lavapipe, tmp_path):
    values = np.random.RandomState(0).standard_normal((16, 16)) * np.logspace(-7, 1, 16)[:, None]
    np.save(tmp_path / "a.npy", scale * values)
    case = make_case("gemm", m=16, n=16, k=16, kernel="khr", a_file=str(tmp_path / "a.npy"))
    assert run_one(case, lavapipe).verdict == "pass"


@pytest.mark.parametrize(
    ("values", "keys", "said"),
    [
        (np.ones((6, 4)), "", "has the shape (6, 4), not (4, 6)"),
        (np.ones(8), "a_pitch = 1", "has 8 elements, and this storage reads 9"),
        (np.full((4, 6), 1e5), "", "element (0, 0) is 100000.0, which is not a finite f16"),
        (np.full((4, 6), 0.5), 'type = "s8"', "is 0.5"),
        (np.ones((4, 6), complex), "", "holds complex numbers"),
        (np.arange(24).reshape(4, 6), "a_pitch = 1", "share a place in memory differ"),
        (np.array([["a"]]), "", "not numbers"),
        (np.array([{}]), "", "not a .npy file of numbers"),
        (b"1,2,3", "", "not a .npy file of numbers"),
        (b"", "", "not a .npy file of numbers"),
    ],
)
def test_a_bad_npy_file_is_named(values, keys, said, tmp_path):
    path = tmp_path / "mine.npy"
    path.write_bytes(values) if isinstance(values, bytes) else np.save(path, values)
    (tmp_path / "a.toml").write_text(f'{SMALL}a_file = "mine.npy"\n{keys}')
    with pytest.raises(BadInputError, match=r"mine\.npy") as raised:
        [case] = load_cases([tmp_path / "a.toml"])
        case.parameters.plan(case.rng(0), H100)
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('a_pitch = "k +"', "a.toml:5: a_pitch: 'k +' is not an expression"),
        ('a_pitch = "kk"', "unknown name kk; did you mean k?"),
        ('a_pitch = "k / 4"', "is 3/2; use ceil()"),
        ("a_pitch = \"__import__('os')\"", "are allowed"),
        ('a_pitch = "1 << 99999"', "a shift by more than"),
        ("a_pitch = -1", "not a whole number from 0"),
        ("a_pitch = 400000000", "A's buffer has 1,204,"),
        ("a_pitch = 8\na_pitch_bytes = 16", "give either this or a_pitch"),
        ("c_within = [8, 8]\nc_at = [5, 0]", "a 4x5 matrix at (5, 0) does not fit"),
        ("c_at = [5, 0]", "needs c_within"),
        ('type = "s8"\nalpha = 0.5', "must be whole"),
        ("alpha = nan", "alpha"),
        ("chain = 2", "`accumulator` must equal `type`"),
        ('batch = "9..2"', "the range '9..2' is empty"),
        ('batch = "1..999999999"', "more than 50,000 values"),
        ('push = ["m"]', "needs `shader`"),
        ('shader = "a.toml"\npush = ["m"]', "needs `groups` too"),
        ('shader = "a.toml"\ngroups = ["m / 3"]', "a.toml:6: groups: 'm / 3' is 4/3"),
        ('shader = "a.toml"\ngroups = [1]\nbindings = ["d"]', "no buffer is called 'd'"),
        ('shader = "a.toml"\ngroups = [1]\nconstants = ["k"]', 'expected "ID = EXPRESSION"'),
    ],
)
def test_keys_that_do_not_fit_are_named(keys, said, tmp_path):
    (tmp_path / "a.toml").write_text(SMALL + keys)
    with pytest.raises(BadInputError) as raised:
        load_cases([tmp_path / "a.toml"])
    assert said in str(raised.value)


@pytest.mark.parametrize(
    ("keys", "verdict", "said"),
    [
        ({"a_pitch_bytes": 65}, "software-only", "not a whole number of elements"),
        ({"c_pitch_bytes": 129}, "skip", "no shader stores to"),
        ({"load": "storage", "b_pitch": 33}, "software-only", "in multiples of 16 bytes"),
        ({"load": "storage", "m": 31}, "software-only", "cannot clamp"),
        ({"load": "storage", "complex": "interleaved"}, "software-only", "side by side"),
        ({"subgroup_size": 128}, "software-only", "no subgroup size of 128"),
        ({"tile": [128, 128, 8]}, "software-only", "maxComputeSharedMemorySize"),
        ({"c_pitch": 31}, "invalid", "elements (0, 31) and (1, 0)"),
        ({"batch": 2, "c_batch_stride": 0}, "invalid", "(0, 0) of batch 0 and (0, 0) of batch 1"),
    ],
)
def test_a_path_that_cannot_express_a_storage_says_why(keys, verdict, said, lavapipe):
    result = run_one(
        make_case("gemm", **{"m": 32, "n": 32, "k": 32, "kernel": "khr"} | keys), lavapipe
    )
    assert result.verdict == verdict
    assert said in (result.diagnosis.summary if result.diagnosis else result.missing[0].reason)


@pytest.mark.parametrize(
    ("twin", "code", "said"),
    [
        ("def index(r, c, rows, columns): return r * columns + c", 1, "return different indices"),
        ("def index(r, c, rows, columns):\n    return oops", 2, "mine.py:2: NameError"),
        ("def index(r, c, rows, columns): return r - c", 2, "index(0, 1, ...) is -1"),
        ("", 2, "no function index"),
        (None, 2, "mine.py: no such file"),
    ],
)
def test_an_index_function_is_held_against_its_twin(twin, code, said, tmp_path):
    (tmp_path / "mine.glsl").write_text((CASES / "gemm/index/tiles.glsl").read_text())
    if twin is not None:
        (tmp_path / "mine.py").write_text(twin)
    (tmp_path / "a.toml").write_text(SMALL + 'a_index = "mine.glsl"')
    done = coopcheck("run", tmp_path / "a.toml", "--device", "lavapipe")
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True), done


def test_a_chain_feeds_on_what_the_device_wrote():
    plan = plan_of(m=4, n=4, k=4, type="f32", chain=2, c_pitch=9)
    written = bytearray(plan.output.contents())
    plan.output.placement.view(written, np.dtype("f4"))[...] = np.eye(4)
    [following] = plan.then({"any": bytes(written)})
    np.testing.assert_array_equal(following.output.expected, following.inputs[1].values[0, ..., 0])
    assert following.then is None


def test_every_subgroup_size_on_offer_gets_a_job():
    amd = replace(H100, subgroup_size=64, subgroup_sizes=(32, 64))
    jobs = plan_of(amd, m=64, n=45, k=128, kernel="khr", tile=[16, 16, 16]).jobs[1:]
    assert [(job.label, job.constants[0]) for job in jobs] == [
        ("hardware 16x16x16", 64),
        ("hardware 16x16x16 subgroup 32", 32),
    ]


def test_the_suite_uses_every_combination_that_a_device_advertises(lavapipe):
    gemms = load_cases(patterns=["gemm/khr/[wf]", "gemm/nv2/[wf]", "gemm/types"])
    for device in (H100, lavapipe.setup.info):
        used = set()
        for case in gemms:
            plan, scope = case.parameters.plan(case.rng(0), device), case.parameters.kernel
            types = (case.parameters.type, plan.output.component.name, scope == "nv2")
            used |= {(*types, j.constants) for j in plan.jobs if isinstance(j, Job) and j.constants}
        for s in device.shapes:
            sizes = [c for *types, c in used if types == [s.a, s.c, s.scope == "workgroup"]]
            if s.scope == "workgroup":
                assert s.invocations in [size[0] for size in sizes], s
            elif not s.flexible:
                assert (s.m, s.n, s.k) in [size[1:] for size in sizes], s


@pytest.mark.parametrize("type_", ["s8", "u8"])
def test_a_device_that_advertises_saturation_and_wraps_is_caught(type_, lavapipe):
    """lavapipe neither advertises nor implements it, and here is said to."""
    info, wide = lavapipe.setup.info, type_[0] + "32"
    shapes = (Shape(8, 8, 8, type_, type_, wide, wide, True, "subgroup"),)
    case = make_case("gemm", m=20, n=16, k=40, kernel="khr", type=type_, saturate=True)
    expected = case.parameters.plan(case.rng(0), info).output.expected
    assert 0.05 < np.isin(expected, [2**31 - 1, -(2**31), 2**32 - 1]).mean() < 0.6
    result = run_one(case, lavapipe, info=replace(info, shapes=shapes))
    assert result.diagnosis.cause == "accumulator overflow: sums wrap, and should saturate"
