"""A user's index function, which is given twice: NAME.glsl for shaders, and NAME.py for numpy."""

import runpy
from functools import lru_cache
from pathlib import Path

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import BadInputError, as_bad_input
from coopcheck.model.buffers import Output, Placement
from coopcheck.model.jobs import Job, Plan, Shader, groups_over
from coopcheck.model.verdict import PathName
from coopcheck.numerics.operand import IndexFunction, Operand

TILE = (8, 8)  # the workgroup of index_probe.comp


def numpy_file_of(glsl: str) -> Path:
    return Path(glsl).with_suffix(".py")


def load_index_function(glsl: str, shape: tuple[int, int]) -> IndexFunction:
    table = _table(numpy_file_of(glsl), shape)
    # A mistaken kernel is modelled past the edges too, where the function may have no answer.
    return lambda row, column: table[row % shape[0], column % shape[1]]


@lru_cache(maxsize=4)
def _table(file: Path, shape: tuple[int, int]) -> Array:
    if not file.is_file():
        raise BadInputError(
            f"{file}: no such file; an index function needs this numpy version of itself"
        )
    with as_bad_input(file):
        function = runpy.run_path(str(file)).get("index")
        table = function and np.broadcast_to(function(*np.indices(shape), *shape), shape)
    if table is None:
        raise BadInputError(f"{file}: no function index(row, column, rows, columns)")
    if table.dtype.kind not in "iu":
        raise BadInputError(f"{file}: index must return integers, not {table.dtype}")
    if (wrong := np.argwhere((table < 0) | (table >= 2**32))).size:
        row, column = wrong[0]
        raise BadInputError(f"{file}: index({row}, {column}, ...) is {table[row, column]}")
    return np.asarray(table, np.int64)


def probe_plan(glsl: str, operand: Operand) -> Plan:
    """Checks that the two versions agree, before any shader uses a wrong index to reach memory."""
    shape = (operand.rows, operand.columns)
    seen = Placement.matrix(*shape, "none")
    job = Job(
        path=PathName.SOFTWARE,
        variant=f"index of {operand.name}",
        shader=Shader.of("gemm/index_probe.comp", {}, index_file=glsl),
        push=(*shape, seen.offset),
        groups=groups_over(*shape, TILE),
        tile=TILE,
        includes_users_code=True,
    )
    output = Output(COMPONENTS["u32"], seen, _table(numpy_file_of(glsl), shape))
    excuse = f"{Path(glsl).name} and {numpy_file_of(glsl).name} return different indices."
    return Plan([], output, [job], lambda row, column: {}, excuse=excuse)
