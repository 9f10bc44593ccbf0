"""What only the interpreter finds in a callback."""

import pytest

from coopcheck.decode.source import DecodeSource
from coopcheck.engines.vulkan.survey import find_targets
from tests.decode.support import check_sources
from tests.mutants import edited

RETURN = "return float16_t("
VECTOR = """
f16vec2 decode_v(const in Block b, const in uint at[2], const in uint index[2]) {
    return f16vec2(decode(b, at, index), %s);
}
"""
RIGHT = edited("formats/q8_0.glsl", RETURN, RETURN)
SOURCES = {
    # lavapipe takes a shift modulo 32, so the values are right.
    "shift": edited("formats/q4_0.glsl", "(index / 16 * 4)", "(index / 16 * 4 + 32)"),
    "unset": edited("formats/q8_0.glsl", RETURN, f"float bias; {RETURN}bias + "),
    "barrier": edited("formats/q8_0.glsl", RETURN, f"barrier(); {RETURN}"),
    "vector": RIGHT + VECTOR % "decode(b, at, uint[2](0, index[1] + 1))",
    "vector of 99": RIGHT + VECTOR % "99",
    "swapped": edited("formats/q8_0.glsl", "[index]", "[index ^ 1]"),
}


def examined(target, folder, names, **options):
    sources = []
    for name in names:
        (folder / name).write_text(SOURCES[name])
        sources.append(DecodeSource(file=folder / name, format_name=SOURCES[name][3:7]))
    return check_sources(sources, target, **options)


@pytest.fixture(scope="module")
def results(lavapipe, tmp_path_factory):
    return examined(lavapipe, tmp_path_factory.mktemp("callbacks"), list(SOURCES)[:-1])


@pytest.mark.parametrize(
    ("name", "verdict", "rule", "line"),
    [
        ("shift", "invalid", "shift-range", 10),
        ("unset", "invalid", "unset-value", 10),
        ("vector of 99", "shader-fault", "vector-decode", 13),
    ],
)
def test_it_is_found_with_its_line(name, verdict, rule, line, results):
    result = results[name]
    assert result.verdict == verdict
    [finding] = [each for each in result.findings if each.rule == rule]
    assert (finding.file.endswith(name), finding.line) == (True, line)


def test_a_right_vector_function_is_loaded_through_a_tensor_in_every_workgroup(results):
    result = results["vector"]
    assert (result.verdict, result.findings) == ("software-only", ())
    assert "interpreter" in result.paths
    assert 0 < result.workgroups.interpreted == result.workgroups.total


def test_a_rule_can_be_ignored(lavapipe, tmp_path):
    [result] = examined(lavapipe, tmp_path, ["shift"], ignore=("shift-range",)).values()
    assert result.verdict == "software-only"
    assert [(each.rule, each.level) for each in result.findings] == [("shift-range", "note")]


def test_the_field_is_named_with_no_driver_at_all(tmp_path):
    [interpreter] = find_targets(print, selector="interpreter")
    results = examined(interpreter, tmp_path, ["vector", "swapped"])
    assert results["vector"].verdict == "software-only"
    assert results["swapped"].verdict == "shader-fault"
    assert results["swapped"].diagnosis.fields == ("qs",)


def test_a_barrier_is_found_though_no_device_here_has_tensor_loads(results):
    assert results["barrier"].verdict == "invalid"
    assert "barrier:10: error: a barrier" in results["barrier"].diagnosis.summary
