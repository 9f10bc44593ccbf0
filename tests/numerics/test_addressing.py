"""The numpy model against worked examples and numpy's own operations, and the rules."""

import numpy as np
import pytest
from msgspec.structs import replace

from coopcheck.numerics.addressing.access import Access
from coopcheck.numerics.addressing.model import ElementState, trace
from coopcheck.numerics.addressing.storage import Storage, misreading, suggest_fix
from tests.support import make_case


def indices(**arguments):
    traced = trace([Access(**arguments)])
    return np.where(traced.state == ElementState.READ, traced.index, -1)[0].tolist()


@pytest.mark.parametrize(("late", "index"), [(False, 11), (True, 242)])
def test_blocks_and_the_order_of_setters(late, index):
    access = Access(matrix=(2, 16), dims=(4, 80), block=(1, 32), offset=(2, 60), span=(2, 16))
    traced, at = trace([replace(access, block_after_dims=late)]), (0, 1, 5)
    assert [x[at] for x in traced.block_coord + traced.coord_in_block] == [3, 2, 0, 1]
    assert traced.index[at] == index


def test_a_short_span_wraps_and_a_clip_shifts():
    short = {"matrix": (2, 4), "dims": (8, 8), "span": (2, 3)}
    assert indices(**short) == [[0, 1, 2, 8], [9, 10, 0, 1]]
    assert indices(**short, clip=(0, 2, 1, 3)) == [[-1, 0, 1, 2], [-1, 8, 9, 10]]


def test_a_view_is_numpys_reshape_and_transpose():
    expected = np.arange(24).reshape(2, 3, 4).transpose(2, 0, 1).reshape(4, 6).tolist()
    assert indices(matrix=(4, 6), dims=(2, 3, 4), permute=(2, 0, 1)) == expected
    assert indices(matrix=(4, 6), dims=(24,), view_dims=(2, 3, 4), permute=(2, 0, 1)) == expected


@pytest.mark.parametrize(
    ("clamp", "mode"),
    [("constant", "constant"), ("edge", "edge"), ("repeat", "wrap"), ("mirror", "reflect")],
)
def test_clamp_modes_are_numpys_pad_modes(clamp, mode):
    expected = np.pad(np.arange(12).reshape(3, 4) + 1, ((2, 2), (3, 3)), mode) - 1
    found = indices(matrix=(7, 10), dims=(3, 4), offset=(-2, -3), span=(7, 10), clamp=clamp)
    assert found == expected.tolist()


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"block": [0, 1]}, "block size (0, 1) has 0 on axis 0"),
        ({"span": [8, 0]}, "span (8, 0) has 0 on axis 1"),
        ({"view_dims": [0]}, "view dimensions (0,) has 0"),
        ({"dims": [0, 8], "span": [8, 8], "clamp": "edge"}, "dimensions (0, 8) has 0"),
        ({"strides": [1, 8]}, "strides (1, 8) overlap"),
        ({"offset": [0, 1]}, "element (0, 7) has coordinate 8 on axis 1"),
        ({"dims": [1, 8], "span": [8, 8], "clamp": "mirror"}, "cannot be mirrored"),
        ({"element_offset": 4}, "starts 8 bytes into the buffer"),
        ({"operation": "store", "block": [1, 2]}, "a store cannot have blocks"),
        ({"operation": "store", "span": [4, 8]}, "(0, 0) and (4, 0) are both stored to index 0"),
        ({"operation": "store", "offset": [1, 0]}, "with no clamp mode"),
        ({"permute": [1, 1]}, "not a permutation"),
        ({"offset": [0]}, "one value for each of 2 dimensions"),
        ({"dims": [2] * 6}, "1 to 5 dimensions, not 6"),
        ({"clip": [1, 2**32 - 1, 0, 8]}, "overflows 32 bits"),
        ({"offset": [2**31 - 1, 0], "clamp": "edge"}, "overflows 32 bits"),
    ],
)
def test_illegal_use_is_invalid_with_the_rule(parameters, said):
    objection = make_case("tensor", **{"matrix": [8, 8], "dims": [8, 8]} | parameters).parameters
    assert not objection.objection().is_legal
    assert said in objection.objection().reason


def test_a_slice_may_overhang_where_no_live_element_lands():
    case = make_case("tensor", matrix=[8, 8], dims=[5, 8], span=[8, 8], clip=[0, 5, 0, 8])
    assert case.parameters.objection() is None


@pytest.mark.parametrize(
    ("edits", "fix"),
    [
        ({"block": (1, 256)}, "setTensorLayoutBlockSizeNV(layout, 256, 1)"),
        ({"dims": (64, 512)}, "setTensorLayoutDimensionNV(layout, 512, 64)"),
        ({"permute": None}, "createTensorViewNV(2, false, 1, 0)"),
        ({"strides": (64 * 256, 1)}, "setTensorLayoutStrideNV(layout, 64, 1)"),
        ({"span": (64, 16)}, "sliceTensorLayoutNV(layout, offset0, 64, offset1, 32)"),
    ],
)
def test_a_layout_that_misreads_its_storage_gets_the_line_that_fixes_it(edits, fix):
    storage = Storage(64, 512, 256, "k-major", 0)
    right = storage.layout((32, 64))
    assert misreading(right, storage) is None
    assert misreading(replace(right, **edits), storage)
    assert suggest_fix(replace(right, **edits), storage) == [fix]


@pytest.mark.parametrize(
    ("parameters", "fix"),
    [
        (
            {"block_after_dims": True},
            "setTensorLayoutBlockSizeNV before setTensorLayoutDimensionNV",
        ),
        ({"permute": [1, 0]}, "createTensorViewNV(2, false, 0, 1)"),
    ],
)
def test_a_legal_layout_that_misreads_is_a_shader_fault(parameters, fix):
    objection = make_case("decode", m=64, k=512, **parameters).parameters.objection()
    assert (objection.is_legal, objection.fix) == (True, (fix,))
