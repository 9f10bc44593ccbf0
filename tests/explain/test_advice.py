"""Faults that need a warning or a cause of their own, each beside a look-alike that is right."""

import pytest

from coopcheck.engines.vulkan.session import open_session
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.runner.pipeline import check

HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
"""
FLOATS = """layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
"""
LINE = 8  # of the body in the shaders below


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    [target] = find_targets(print, selector="interpreter")
    session = open_session(target.setup, lambda *_: None)

    def checked(body, keys, size="local_size_x = 32", buffers=FLOATS):
        folder = tmp_path_factory.mktemp("advice")
        source = f"{HEAD}{buffers}layout({size}) in; void main() {{\n{body}\n}}\n"
        (folder / "a.comp").write_text(source)
        (folder / "a.toml").write_text(f'kind = "shader"\nshader = "a.comp"\n{keys}')
        [case] = load_cases([folder / "a.toml"])
        return check(case, 0, session)

    return checked


def warnings_of(result):
    return [(each.line, each.message) for each in result.findings if each.level == "warning"]


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("tanh(v)", "tanh gets an argument beyond 88.7"),
        ("tanh(f16vec2(1, v / 8)).y", "tanh gets an argument beyond 11.1"),
        ("asinh(float16_t(4 * v))", "asinh gets an argument beyond 256"),
        ("tanh(clamp(v, -12.0, 12.0))", None),
        ("tanh(v / 8) + sin(v)", None),
    ],
)
def test_a_formula_that_may_overflow_gets_a_warning(checked, value, said):
    body = f"uint i = gl_LocalInvocationIndex; float v = x[i]; y[i] = {value};"
    keys = """groups = [1]
buffers.x = { shape = [32], data = "8 * arange(32) - 125" }
buffers.y = { shape = [32], output = true }"""
    result = checked(body, keys)
    assert not result.is_failure
    found = [
        (line, text[: len(said or "")]) for line, text in warnings_of(result) if "gets" in text
    ]
    assert found == ([(LINE, said)] if said else [])


@pytest.mark.parametrize(("use", "is_warned"), [("A", True), ("Accumulator", False)])
def test_a_matrix_that_no_known_device_takes_gets_a_warning(checked, use, is_warned):
    body = (
        f"coopmat<float, gl_ScopeWorkgroup, 32, 32, gl_MatrixUse{use}> m;"
        "coopMatLoad(m, x, 0, 32, 0); coopMatStore(m, y, 0, 32, 0);"
    )
    keys = """groups = [1]
buffers.x = { shape = [32, 32] }
buffers.y = { shape = [32, 32], output = true }"""
    result = checked(body, keys, "local_size_x = 128")
    said = "no device that coopcheck knows takes an f32 A matrix at workgroup scope"
    assert warnings_of(result) == ([(LINE, said)] if is_warned else [])


@pytest.mark.parametrize(
    ("shift", "said"),
    [
        ("28 - 4 * at", "the order of the nibbles in each 32-bit word of w is reversed"),
        ("4 * (at ^ 1)", "the order of the nibbles in each byte of w is reversed"),
        ("4 * (at ^ 6)", "the order of the bytes in each 32-bit word of w is reversed"),
        ("4 * ((at + 1) % 8)", None),  # wrong, but not reversed
    ],
)
def test_a_reversed_order_of_packed_values_is_named(checked, shift, said):
    body = (
        f"uint at = gl_LocalInvocationID.x, shift = {shift};\n"
        "y[gl_GlobalInvocationID.x] = float(w[gl_WorkGroupID.x] >> shift & 15);"
    )
    keys = """groups = [2]
buffers.w = { shape = [2], data = [0x76543210, 0x1A2B3C4D] }
buffers.y = { shape = [2, 8], reference = "reshape(w, (2, 1)) // 16 ** arange(8) % 16" }"""
    result = checked(body, keys, "local_size_x = 8", FLOATS.replace("float x", "uint w"))
    assert result.verdict == "shader-fault"
    if said:
        [finding] = result.findings
        assert said in finding.message and finding.line == LINE
    else:
        assert "reversed" not in result.diagnosis.summary


@pytest.mark.parametrize(
    ("index", "rows", "grid", "said"),
    [
        ("id.x", 4, "[1]", "the workgroup's y axis, so 4 invocations"),
        ("id.x", 1, "[1, 1, 3]", "the grid's z axis, so 3 workgroups"),
        ("id.x + id.y", 4, "[1]", None),  # a race too, with another cause
        ("gl_LocalInvocationIndex / 2", 4, "[1]", None),
    ],
)
def test_a_race_along_an_unused_axis_says_so(checked, index, rows, grid, said):
    body = f"uvec3 id = gl_GlobalInvocationID; y[{index}] += x[0];"
    keys = f"""groups = {grid}
buffers.x = {{ shape = [1], data = [1] }}
buffers.y = {{ shape = [32], data = "exact", output = true }}"""
    result = checked(body, keys, f"local_size_x = 8, local_size_y = {rows}")
    race = next(each for each in result.findings if each.rule == "buffer-race")
    if said:
        assert f"the shader never uses {said} do the same work" in race.context
        assert "barrier" not in " ".join(race.fix)
    else:
        assert "never uses" not in str(race)
