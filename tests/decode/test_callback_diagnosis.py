"""Faulty callbacks get the right field and words; correct ones pass."""

import pytest

from coopcheck.decode.source import DecodeSource
from tests.callback_mutants import MUTANTS, STYLES
from tests.decode.support import check_sources
from tests.mutants import edited

OTHERS = {
    "position": ("q4_0", "float(q) - 8", "float(q) - (block_coords[1] == 3 ? 7 : 8)"),
    "overrun": ("q8_0", "qs[index]", "qs[index + 1]"),
    "next block": ("q8_0", "block.d)", "(block_coords[1] == 7 ? block : block + 1).d)"),
    "short struct": ("q8_0", "qs[32]", "qs[30]"),
    "default alignment": ("q4_0", ", buffer_reference_align = 2", ""),
    "wrong axis": ("q8_0", "coord_in_block[0] + coord_in_block[1]", "coord_in_block[0]"),
    "subgroup": (
        "q8_0",
        "float16_t decode(",
        "#extension GL_KHR_shader_subgroup_vote : require\n"
        "bool all_of(bool x) { return subgroupAll(x); }\nbool unused = all_of(true);\n"
        "float16_t decode(",
    ),
}

# Two of the mutants at once, and words of the diagnosis.
PAIRS = {
    ("q4_0 nibbles swapped", "q4_0 biased by 7"): "look for a second fault",
    ("q4_0 biased by 7", "q4_0 negated"): "look for a second fault",
    ("q4_k dmin for d", "q4_k five-bit q"): "of d, and separately it also reads bit 4 of qs",
    ("q4_k nibbles swapped", "q4_k five-bit scale"): "separately it ignores bit 5 of scales[0]",
    ("q4_k d and dmin swapped", "q4_k five-bit scale"): "ignores bit 5 of scales",
}


@pytest.fixture(scope="module")
def results(lavapipe, tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("callbacks"), []
    for name, (format, old, new, *_) in (MUTANTS | STYLES | OTHERS).items():
        (folder / name).write_text(edited(f"formats/{format}.glsl", old, new))
        sources.append(DecodeSource(file=folder / name, format_name=format))
    for first, second in PAIRS:
        (format, old, new, _), file = MUTANTS[first], folder / f"{first} and {second}"
        file.write_text(edited(f"formats/{format}.glsl", old, new).replace(*MUTANTS[second][1:3]))
        sources.append(DecodeSource(file=file, format_name=format))
    return check_sources(sources, lavapipe)


@pytest.mark.parametrize("name", MUTANTS)
def test_a_mutant_is_caught_and_its_field_is_named(name, results):
    result = results[name]
    assert result.verdict == "shader-fault"
    assert " ".join(result.diagnosis.fields) == MUTANTS[name][3], result.diagnosis.summary
    for remark in ("second fault", "separately"):
        assert remark not in result.diagnosis.summary
    example = result.diagnosis.example
    assert float(example.actual) != pytest.approx(example.expected, rel=1e-3)
    assert sum(map(bool, bytes.fromhex(example.hex))) <= 6


@pytest.mark.parametrize("pair", PAIRS, ids=" and ".join)
def test_two_bugs_are_not_given_one_cause(pair, results):
    assert PAIRS[pair] in results[" and ".join(pair)].diagnosis.summary


@pytest.mark.parametrize("name", STYLES)
def test_a_correct_callback_passes_in_any_style(name, results):
    assert (results[name].verdict, results[name].mismatches) == ("software-only", 0)


@pytest.mark.parametrize(
    ("name", "verdict", "said"),
    [
        (
            "q4_k top bits of the minimum",
            "shader-fault",
            "sub-blocks 4 to 7: reads bits 6-7 of scales[4..7] instead of bits 6-7 of scales[0..3]",
        ),
        ("q4_0 nibbles swapped", "shader-fault", "value 0 reads bits 4-7 of qs[0] instead of bits"),
        ("q4_k one step at one value", "shader-fault", "value 77: "),
        ("q4_k minimum added", "shader-fault", "-1 times what it should be"),
        ("q8_0 pairs swapped", "shader-fault", "index 0 returns value 1"),
        ("q4_0 negative d", "shader-fault", "only when d is negative"),
        ("q4_k subnormal d", "shader-fault", "only when d is subnormal"),
        ("q4_k scale of 63", "shader-fault", " = 63."),
        ("position", "shader-fault", "position: it fails where blockCoords[1] is 3."),
        ("overrun", "invalid", "overrun:10: error: "),
        ("next block", "shader-fault", "outside the block, which has bytes 0 to 33: at offset 34"),
        ("wrong axis", "shader-fault", "wrong axis of coordInBlock"),
        ("default alignment", "invalid", "set buffer_reference_align = 2"),
        ("subgroup", "invalid", "subgroup operations"),
    ],
)
def test_the_diagnosis_says_it_in_the_formats_terms(name, verdict, said, results):
    assert results[name].verdict == verdict
    assert said in results[name].diagnosis.summary


def test_a_short_struct_is_named_beside_the_overrun_that_it_causes(results):
    result = results["short struct"]
    assert result.verdict == "invalid"
    [finding] = [each for each in result.findings if each.rule == "block-type"]
    assert "Block has 32 bytes, and a Q8_0 block has 34" in finding.message
