"""Sparse products, and the report about indices of the wrong width."""

import numpy as np
import pytest

from coopcheck.base.resources import CASES
from coopcheck.runner.runner import Runner
from tests.mutants import edited
from tests.support import make_case, run_one, run_to_json

REPORTED = {
    "one": "0 0 0 / 4 5 6 / 0 0 0",
    "two-descending": "1 2 3 / 4 5 6 / 0 0 0",
    "two": "2 4 6 / 0 0 0 / 0 0 0",
    "three-descending": "2 4 6 / 0 0 0 / 7 8 9",
    "three": "3 6 9 / 0 0 0 / 0 0 0",
    "nine": "18 27 36 / 0 0 0 / 0 0 0",
}
SAME_ROW = "entry > 0 && rows[entry] == rows[entry - 1]"
REDEFINED = """#include "spmm/operands.glsl"
#undef row_of
#define row_of(e) {row}
#define is_inside(e) ({row} < p.m && {column} < p.k)
#define term(e, j) (values[e] * b[p.b_offset + {column} * p.b_down + j])"""
SWAPPED = REDEFINED.format(row="columns[e]", column="rows[e]")
FROM_ONE = REDEFINED.format(row="(rows[e] - 1)", column="(columns[e] - 1)")
DRAWN = {"kind": "spmm", "m": 12, "n": 12, "k": 12, "entries": 60, "duplicates": True}


def as_rows(case):
    values = [seen["values"]["software scatter"] for seen in case["watched"]]
    return " / ".join(" ".join(map(str, values[i : i + 3])) for i in (0, 3, 6))


def test_the_kernel_gives_the_six_reported_results_on_wide_indices(tmp_path):
    done, cases = run_to_json(tmp_path, "-k", "reports/coo-index-width/mistake")
    assert {i.split("/")[-1]: as_rows(case) for i, case in cases.items()} == REPORTED
    assert "stored in 128 bits, and read as 32;" in done.stdout
    assert REPORTED["nine"] in done.stdout


def test_64_bit_indices_give_only_the_first_three(tmp_path):
    text = (CASES / "reports/coo-index-width/cases.toml").read_text()
    (tmp_path / "a.toml").write_text(text.replace("index_bits = 128", "index_bits = 64"))
    _, cases = run_to_json(tmp_path, tmp_path / "a.toml", "-k", "mistake")
    matching = [as_rows(case) == REPORTED[i.split("/")[-1]] for i, case in cases.items()]
    assert matching == [True] * 3 + [False] * 3


def test_order_and_width_never_change_the_answer(lavapipe):
    cases = [
        make_case(id=f"{sorting}{bits}", **DRAWN, sorting=sorting, index_bits=bits)
        for sorting in ("sorted", "by-column", "reversed", "shuffled")
        for bits in (16, 32, 64)
    ]
    results = list(Runner(lavapipe).run(cases))
    assert {result.verdict for result in results} == {"pass"}
    assert len({result.inputs_hash for result in results}) == len(cases)
    assert len({digest for result in results for digest in result.output_hashes.values()}) == 1


def test_drawn_entries_have_duplicates_and_empty_rows(lavapipe):
    case = make_case(**DRAWN, empty_rows=True)
    plan = case.parameters.plan(case.rng(0), lavapipe.setup.info)
    rows, columns = (each.values.view("<u4") for each in plan.inputs[:2])
    assert len(set(zip(rows, columns, strict=True))) == 30
    assert not plan.output.expected[[0, 3, 11]].any()


@pytest.mark.parametrize(
    ("old", "new", "keys", "mistake"),
    [
        ('#include "spmm/operands.glsl"', SWAPPED, {}, "transposed"),
        ('#include "spmm/operands.glsl"', FROM_ONE, {}, "index-base"),
        ("entry < p.entries", "entry + 1 < p.entries", {}, "terms-dropped"),
        (
            "if (is_inside(entry))",
            f"if (!({SAME_ROW} && columns[entry] == columns[entry - 1]))",
            {},
            "duplicates",
        ),
        (
            "column) += term",
            f"column) = ({SAME_ROW} ? c_at(rows[entry], column) : 0) + term",
            {"sorting": "shuffled"},
            "unsorted",
        ),
        (
            '#include "spmm',
            '#undef INDEX_BITS\n#define INDEX_BITS 32\n#include "spmm',
            {"index_bits": 64},
            "index-width",
        ),
        (
            '#include "spmm',
            '#undef INDEX_BITS\n#define INDEX_BITS 64\n#include "spmm',
            {},
            "index-width",
        ),
    ],
)
def test_a_seeded_mistake_is_named(old, new, keys, mistake, lavapipe, tmp_path):
    (tmp_path / "a.comp").write_text(edited("spmm/scatter.comp", old, new))
    result = run_one(make_case(**DRAWN, **keys, shader=str(tmp_path / "a.comp")), lavapipe)
    # Indices that are taken for twice as wide run out halfway.
    verdict = "invalid" if "INDEX_BITS 64" in new else "shader-fault"
    assert (result.verdict, result.diagnosis.mistake) == (verdict, mistake)


@pytest.mark.parametrize(("last", "verdict"), [(2, "pass"), (3, "invalid"), (2**32, "invalid")])
def test_entries_from_files_are_checked_for_range(last, verdict, lavapipe, tmp_path):
    np.save(tmp_path / "e.npy", [[1, 1], [0, 4], [last, 0]])
    np.save(tmp_path / "v.npy", [0.1, -2, 3])
    files = {"entries_file": str(tmp_path / "e.npy"), "values_file": str(tmp_path / "v.npy")}
    result = run_one(make_case("spmm", m=3, n=2, k=5, **files), lavapipe)
    assert result.verdict == verdict
    assert verdict == "pass" or f"Entry 2 has the row index {last}" in result.diagnosis.summary
