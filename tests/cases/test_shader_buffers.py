"""All that a shader case can say of its buffers, and a dispatch written back as a case."""

from functools import partial

import gguf
import numpy as np
import pytest
from numpy.random import RandomState

import coopcheck
from coopcheck import Buffer
from coopcheck.api.arguments import as_case, shader_file
from coopcheck.api.device import OpenDevice
from coopcheck.base.workers.pool import run_task
from coopcheck.cases.bindings.written import case_of
from coopcheck.cases.files.writer import as_toml
from coopcheck.engines.vulkan.session import open_session
from coopcheck.model.case import Case
from coopcheck.model.dispatch import Image
from coopcheck.model.jobs import Shader
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import as_bytes
from coopcheck.runner.pipeline import examine
from tests.api.support import small, source
from tests.support import with_tests_importable

OUT = "layout(binding = 0) buffer Out { float y[]; };"
I = np.arange(4.0)  # noqa: E741 (as in the shaders)
WIDE = np.arange(4, dtype=np.uint64) + 2**63

# Declarations, the body, the buffers, what is expected, and further settings.
SHADERS = {
    "descriptor array": (
        OUT + "layout(set = 2, binding = 100) buffer In { float v[]; } ins[2];",
        "y[i] = ins[0].v[i] - ins[1].v[i];",
        {"ins[0]": I, "ins[1]": 3 * I},
        {"y": -2 * I},
        {},
    ),
    "ranges of one memory": (
        OUT
        + "layout(binding = 1) buffer X { float x[]; }; layout(binding = 2) buffer Z { int z[]; };",
        "y[i] = x[i] + 1; z[i] = int(i);",
        {
            "all": np.arange(256, dtype=np.float32),
            "x": Buffer(inside="all", at=256, shape=(4,)),
            "y": Buffer(inside="all", at=256, shape=(4,)),
            "z": Buffer(inside="all", at=512),
        },
        {"y": I + 65, "z": I},
        {},
    ),
    "uniform table": (
        OUT + "layout(binding = 1) uniform U { float w[2]; layout(row_major) mat2 m; vec3 v; };",
        "y[i] = w[1] + m[0][1] + v.z;",
        {"U": {"w": [1, 2], "m": [[10, 20], [30, 40]], "v": np.array([100, 200, 300])}},
        {"y": np.full(4, 322)},
        {},
    ),
    "members": (
        "layout(binding = 0) buffer B { uint count; float scale; float y[]; };",
        "atomicAdd(count, 1); y[i] = scale * i;",
        {"count": 0, "scale": 1.5},
        {"y": 1.5 * I, "count": 4},
        {},
    ),
    "vec3": (
        "layout(binding = 0) buffer B { vec3 v[]; };",
        "v[i] = v[i].zyx;",
        {"v": np.arange(12).reshape(4, 3)},
        {"v": "v[:, ::-1]"},
        {},
    ),
    "64 bits": (
        "layout(binding = 0) buffer B { uint64_t v[]; };"
        "layout(constant_id = 9) const double D = 0;",
        "v[i] += uint64_t(D);",
        {"v": WIDE},
        {"v": WIDE + 3},
        {"constants": {9: 3.0}},
    ),
    "addresses": (
        OUT + "layout(buffer_reference, buffer_reference_align = 4) buffer P { float v[]; };"
        "struct S { P p; i16vec2 n; }; layout(push_constant) uniform C { S s; };"
        "layout(binding = 1) buffer T { P q; };",
        "y[i] = s.p.v[i] * s.n.y + q.v[0];",
        {"x": np.arange(8, dtype=np.float32), "T": {"q": "&x + 28"}},
        {"y": 7 - (I + 2)},
        {"push": {"p": "&x + 8", "n": (0, -1)}},
    ),
    "image": (
        OUT + "layout(binding = 1) uniform sampler2D picture;",
        "y[i] = texelFetch(picture, ivec2(i % 2, i / 2), 0).x;",
        {
            "picture": Buffer(
                data=np.float32(I), image=Image(format="R32_SFLOAT", view="2d", extent=(2, 2, 1))
            )
        },
        {"y": I},
        {},
    ),
}


@pytest.mark.parametrize("name", SHADERS)
def test_it_passes_and_a_wrong_reference_does_not(name):
    declarations, body, buffers, expect, settings = SHADERS[name]
    check = partial(small, declarations, body, buffers=buffers, **settings)
    assert check(expect=expect).verdict == "pass"
    first, due = next(iter(expect.items()))
    wrong = f"{due} + 1" if isinstance(due, str) else due + 1
    assert check(expect=expect | {first: wrong}).verdict == "shader-fault"


def written_out(setup, announce, case):
    found = examine(case, 0, open_session(setup, announce))
    trial = next(each for each in found.executions if each.label == "hardware")
    return case_of(trial.dispatch, trial.outcome.buffers), found.result.inputs_hash


@pytest.mark.parametrize("name", SHADERS)
def test_its_dispatch_makes_a_case_again(name, lavapipe, tmp_path, spare):
    declarations, body, buffers, expect, settings = SHADERS[name]
    settings = settings | {"shader": shader_file(source(declarations, body))}
    case = Case("ops/first", as_case(settings, buffers, expect, ())[0])
    task, launch = partial(written_out, lavapipe.setup), with_tests_importable(lavapipe.launch)
    (stated, files), inputs_hash = run_task(task, case, launch, 60, spare)
    for file, contents in files.items():
        (tmp_path / file).write_bytes(contents)
    (tmp_path / "a.toml").write_text(as_toml("ops/again", stated, ""))
    again = OpenDevice.on("lavapipe").check(*coopcheck.load(tmp_path / "a.toml"))
    assert (again.verdict, again.inputs_hash) == ("pass", inputs_hash)
    assert again.elements >= 4


@pytest.fixture(scope="module")
def spare():
    workers = []
    yield workers
    for worker in workers:
        worker.stop()


Q8 = (
    OUT + "struct Q { float16_t d; int8_t qs[32]; }; layout(binding = 1) buffer W { Q w[]; };",
    "y[i] = float(w[i].d) * float(w[i].qs[5]);",
)


@pytest.mark.parametrize(
    ("shape", "formula", "chosen"),
    [((), "w.reshape(-1, 32)[:4, 5]", [0, 1, 2, 3]), ((4, 32), "w[:, 5]", [0, 2, 4, 6])],
)
def test_a_gguf_tensor_whole_or_its_corner(shape, formula, chosen, tmp_path):
    blocks = FORMATS["q8_0"].draw(RandomState(0), 10, exact=False)
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("blk.0.w", as_bytes(blocks).reshape(5, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    tensor = Buffer(data=f"{tmp_path}/m.gguf:blk.0.w", shape=shape)
    result = small(*Q8, buffers={"w": tensor}, expect={"y": formula})
    assert result
    assert result.outputs["y"].tolist() == FORMATS["q8_0"].decode(blocks)[chosen, 5].tolist()
    with pytest.raises(coopcheck.BadInputError, match=r"named 'blk.1.w'; it has blk.0.w"):
        small(*Q8, buffers={"w": f"{tmp_path}/m.gguf:blk.1.w"}, expect={"y": formula})


def test_a_format_of_ones_own(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def decode(raw): return raw[:, :2].copy().view('f2').astype(float) * raw[:, 2:].view('i1')"
    )
    own = Buffer(decoder=f"{tmp_path}/mine.py", block_bytes=34, block_values=32, shape=(4, 32))
    result = small(*Q8, buffers={"w": own}, expect={"y": "w[:, 5]"})
    assert result and np.isfinite(result.outputs["y"]).all() and result.outputs["y"].any()


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("descriptor array", {"ins[2]": I}, "ins has no element 2"),
        ("ranges of one memory", {"z": Buffer(inside="all", at=1020)}, "ends at byte 1,036 of all"),
        ("ranges of one memory", {"z": Buffer(inside="x")}, "with memory of its own"),
        ("uniform table", {"U": {"w": [1, 2]}}, "U: no value for m, v"),
        ("members", {"scale": ...}, "give scale too"),
        ("addresses", {"T": {"q": "&z"}}, 'must be "&" and one of'),
        ("image", {"picture": np.float32(I)}, "picture is an image"),
    ],
)
def test_what_does_not_fit_is_refused(name, changes, said):
    declarations, body, buffers, expect, settings = SHADERS[name]
    buffers = {key: each for key, each in (buffers | changes).items() if each is not ...}
    with pytest.raises(coopcheck.BadInputError, match=said):
        small(declarations, body, buffers=buffers, expect=expect, **settings)


ROBUST = """kind = "shader"
shader = "a.spv"
entry = "turn"
robust = true
buffers.y = { data = [1, 2, 3, 4], reference = "2 * y" }
buffers.x = { data = [7] }
"""


def test_robust_in_place_and_with_another_entry_point(compiler, tmp_path):
    declarations = OUT + "layout(binding = 1) readonly buffer X { float x[]; };"
    file = shader_file(source(declarations, "float beyond = x[i]; y[i] *= 2;"))
    spirv = compiler.compile(Shader(str(file)))
    (tmp_path / "a.spv").write_bytes(spirv.replace(b"main\0", b"turn\0"))
    verdicts = []
    for text in (ROBUST, ROBUST.replace("true", "false")):
        (tmp_path / "a.toml").write_text(text)
        result = OpenDevice.on("lavapipe").check(*coopcheck.load(tmp_path / "a.toml"))
        levels = {each.rule: each.level for each in result.findings}
        verdicts.append((result.verdict, "hardware" in result.paths, levels["out-of-bounds"]))
    assert verdicts == [("pass", True, "note"), ("invalid", False, "error")]
