import json

import pytest

from tests.support import coopcheck


def layout(arguments):
    return coopcheck("layout", *arguments.split(), VK_DRIVER_FILES="none.json")


def test_json_has_null_where_nothing_is_read():
    done = layout(
        "--matrix 2x3 --dims 4,8 --block 1,4 --offset -1,3 --span 2,2 --clamp Constant "
        "--clip 0,2,1,2 --json"
    )
    assert done.returncode == 0
    assert json.loads(done.stdout) == {
        "index": [[None, None, None], [None, 0, 1]],
        "block_coord": [[None, None, None], [None, [0, 0], [0, 1]]],
        "coord_in_block": [[None, None, None], [None, [0, 3], [0, 0]]],
        "state": [["clipped", "clamp-value", "clamp-value"], ["clipped", "read", "read"]],
        "invalid": None,
    }


def test_the_picture_of_a_transposed_view():
    lines = layout("--matrix 2x3 --dims 3,2 --permute 1,0").stdout.splitlines()
    assert [line.split() for line in lines[-2:]] == [["r0", "0", "2", "4"], ["r1", "1", "3", "5"]]


def test_at_shows_each_step():
    shown = layout("--matrix 2x16 --dims 4,80 --block 1,32 --offset 2,60 --span 2,16 --at 1,5")
    text = " ".join(shown.stdout.split())
    assert "tensor coordinate (3, 65)" in text
    assert "blockCoords (3, 2)" in text
    assert "index 3 * 3 + 2 * 1 = 11" in text


def test_out_of_bounds_is_drawn_and_is_invalid():
    done = layout("--matrix 1x2 --dims 2 --offset 1 --json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["state"] == [["read", "out-of-bounds"]]
    assert "with no clamp mode" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("--matrix 32x32 --dims 512,128 --block 0,256", 1, "invalid: block size (0, 256) has 0"),
        ("--matrix 2x2 --dims 2,2 --strides 1,2", 1, "overlap"),
        ("--matrix 2x2 --dims 2 --store", 1, "both stored to index"),
        ("--matrix 32 --dims 4", 2, "expected ROWSxCOLS"),
        ("--matrix 99999x2 --dims 4", 2, "1<=x<=1024"),
        ("--matrix 2x2 --dims four", 2, "--dims"),
        ("--matrix 2x2 --dims 4 --at 2,0", 2, "outside the 2x2 matrix"),
    ],
)
def test_invalid_layouts_and_bad_usage(arguments, code, said):
    done = layout(arguments)
    assert done.returncode == code
    assert said in done.stdout + done.stderr
