"""Sweeps of a shader case's macros, constants, sizes and buffer types."""

import pytest
from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.cases.files.writer import as_toml
from coopcheck.cases.sweeps.groups import failure_groups
from coopcheck.loading.cases import load_cases
from coopcheck.model.result import Result
from coopcheck.model.verdict import Verdict

CASE = """kind = "shader"
shader = "a.comp"
buffers.y = { binding = 1, type = "f32", shape = [32], output = true }
buffers.w = { binding = 0, shape = [32], type = %s }
"""


def load(folder, text, types='"f16"'):
    (folder / "a.comp").touch()
    (folder / "a.toml").write_text(CASE % types + text)
    return {c.id.removeprefix("ops/a/"): c for c in load_cases([folder / "a.toml"])}


def test_a_list_inside_a_table_is_swept(tmp_path):
    cases = load(tmp_path, 'defines = { Z = [true, false], B = 7, A = "1..2" }\nconstants.0 = [8]')
    assert list(cases) == [
        f"defines.A={a},defines.Z={z},constants.0=8" for a in (1, 2) for z in ("true", "false")
    ]
    last = list(cases.values())[-1].parameters
    assert (last.macros(), last.specialization()) == ({"Z": False, "B": 7, "A": 2}, [("0", 8)])


def test_a_macro_can_follow_a_buffers_type(tmp_path):
    cases = load(tmp_path, 'defines = { "DATA_A_{w.type}" = 1 }', '["Q4_0", "Q8_0"]')
    assert {id: case.parameters.macros() for id, case in cases.items()} == {
        "buffers.w.type=Q4_0": {"DATA_A_Q4_0": 1},
        "buffers.w.type=Q8_0": {"DATA_A_Q8_0": 1},
    }


def test_a_list_of_tables_sweeps_its_names_together(tmp_path):
    cases = load(tmp_path, "constants = [{ 0 = 8, 1 = 4 }, { 0 = 16, 1 = 2 }]")
    assert list(cases) == ["constants=0=8+1=4", "constants=0=16+1=2"]


def test_the_rule_of_such_a_sweep_names_the_inner_key(tmp_path):
    cases = load(tmp_path, "constants.TILE = [8, 16, 24, 64]", '["f16", "f32"]').values()
    results = [
        Result.of(
            c, verdict=Verdict.INVALID if c.parameters.constants["TILE"] > 16 else Verdict.PASS
        )
        for c in cases
    ]
    assert [group.rule for group in failure_groups(results)] == ["fails when constants.TILE > 16"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("defines.A = []", ":5: defines: the list is empty"),
        ("defines.A = [1, 1]", "a list repeats a value"),
        ('defines.A = "{v.type}"', "there is no buffer v"),
        ('sizes = { a = "1..9999", b = "1..9999" }', "more than 50,000 values"),
    ],
)
def test_a_bad_one_is_named(text, said, tmp_path):
    with pytest.raises(BadInputError, match=said):
        load(tmp_path, text)


def test_a_case_with_nested_tables_is_written_as_it_was_read(tmp_path):
    [case] = load(
        tmp_path, 'defines = { "F(x)" = "\\"é\\\\" }\npush = { a = { b = [1, 2] } }'
    ).values()
    text = as_toml(case.id, case.parameters.stated(), "a\x1b\nb")
    (tmp_path / "b.toml").write_text(text, encoding="utf-8")
    [again] = load_cases([tmp_path / "b.toml"])
    assert replace(again, source=case.source) == case
