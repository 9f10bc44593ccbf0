"""Dequantizing code that is no callback: plain functions, and whole shaders."""

import pytest

from coopcheck.base.errors import SourceError
from coopcheck.decode.kind import CallbackCase
from coopcheck.decode.source import DecodeSource
from tests.decode.support import check_requests

STRUCT = "struct Block { float16_t d; int8_t qs[32]; };\n"
BUFFER = STRUCT + "layout(binding = 3) readonly buffer In { Block blocks[]; };\n"
VALUE = "float(blocks[b].d) * float(blocks[b].qs[i])"
WHOLE = f"""#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(push_constant) uniform Sizes {{ uint n_blocks; }};
{BUFFER}layout(binding = 0) writeonly buffer Out {{ float values[]; }};
void main() {{
    const uint b = gl_GlobalInvocationID.x;
    if (b < n_blocks) for (uint i = 0; i < 32; ++i) values[32 * b + i] = {VALUE};
}}
"""
FORMS = {
    "struct": STRUCT + "float scale(Block b, int i) { return float(b.d); }\n"
    "float value(Block b, int i) { return scale(b, i) * float(b.qs[i]); }",
    "reference": "layout(buffer_reference, buffer_reference_align = 2) buffer Block {"
    " float16_t d; int8_t qs[32]; };\n"
    "float16_t value(Block b, uint i) { return b.d * float16_t(b.qs[i]); }",
    "number": f"{BUFFER}float value(uint b, uint i) {{ return {VALUE}; }}\n"
    "vec2 value2(uint b, uint i) { return vec2(value(b, i), value(b, i + 1)); }",
    "flat": f"{BUFFER}float value(uint at) {{ uint b = at / 32, i = at % 32; return {VALUE}; }}",
    "whole": WHOLE,
}


def request(folder, name, text):
    (folder / name).write_text(text)
    return CallbackCase(source=DecodeSource(file=folder / name, format_name="Q8_0"))


@pytest.fixture(scope="module")
def results(lavapipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    faulty = {f"faulty {name}": text.replace("qs[i]", "qs[i ^ 1]") for name, text in FORMS.items()}
    requests = [request(folder, *each) for each in (FORMS | faulty).items()]
    return check_requests(requests, lavapipe)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_passes_and_its_fault_is_named(form, results):
    functions = {"number": ["value", "value2"], "whole": ["main"]}.get(form, ["value"])
    assert [(result.id, result.verdict) for result in results[form]] == [
        (f"decode/q8_0/{name}", "pass") for name in functions
    ]
    for result in results[f"faulty {form}"]:
        assert (result.verdict, result.diagnosis.fields) == ("shader-fault", ("qs",))
        assert "index 0 returns value 1" in result.diagnosis.summary


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("uint twice(uint x) { return 2 * x; }", "no decode callback found.*or float NAME"),
        (FORMS["flat"] + "float other(uint i) { return 0; }", r"\(value, other\); use --function"),
        ("float value(uint b, uint i) { return 0; }", "must read one buffer"),
        (WHOLE.replace("n_blocks", "limit"), "push constant limit.*coopcheck init"),
        (WHOLE.replace(VALUE, "0"), "this reads 0, writes 1"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_cause(text, said, lavapipe, tmp_path):
    with pytest.raises(SourceError, match=said):
        check_requests([request(tmp_path, "a.glsl", text)], lavapipe)
