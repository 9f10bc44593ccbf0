"""What a user is told of a shader that cannot be read or compiled."""

import os
import random

import numpy as np
import pytest

from coopcheck.base.errors import BadInputError
from coopcheck.model.jobs import Shader
from coopcheck.numerics.array_files import open_array

HEAD = "#version 460\n#extension GL_GOOGLE_include_directive : require\n"
MAIN = "void main() {}\n"


def complaint(compiler, path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(BadInputError) as raised:
        compiler.compile(Shader(str(path)))
    return str(raised.value)


@pytest.mark.parametrize(
    ("before", "line", "macro"),
    [
        ("", "const uint n = 2 * QUANT_K;", "QUANT_K"),
        ("", "layout(local_size_x = BLOCK_SIZE) in;", "BLOCK_SIZE"),
        ("", "layout(binding = 0) buffer AB {A_TYPE data[];};", "A_TYPE"),
        ("", "float f() { return FLOAT_TYPE(1); }", "FLOAT_TYPE"),
        ("#define ELEMENT D_TYPE", "shared ELEMENT tile[4];", "D_TYPE"),
        ("#if 0\n#define D_TYPE float\n#endif", "shared D_TYPE tile[4];", "D_TYPE"),
        ("", "const uint n = count;", None),
        ("#define D_TYPE float", "shared D_TYPE tile tile;", None),
        ("struct AB { int a; };", "shared AB tile tile;", None),
        ("float AB(float x) { return x; }", "float f() { return AB(1, 2); }", None),
    ],
)
def test_an_error_shows_its_line_and_an_undefined_macro(before, line, macro, compiler, tmp_path):
    (tmp_path / "part.glsl").write_text(f"// part\n    {line}\n")
    said = complaint(compiler, tmp_path / "a.comp", f'{HEAD}{before}\n#include "part.glsl"\n{MAIN}')
    assert f"     2 | {line}" in said.splitlines()
    assert f"\n{macro} is not defined." in said if macro else "is not defined" not in said


def test_headers_that_include_each_other_are_named_in_one_line(compiler, tmp_path):
    (tmp_path / "a.glsl").write_text('#include "b.glsl"\n' * 2)
    (tmp_path / "b.glsl").write_text('#include "a.glsl"\n' * 2)
    said = complaint(compiler, tmp_path / "a.comp", f'{HEAD}#include "a.glsl"\n{MAIN}')
    assert "in a circle: a.glsl -> b.glsl -> a.glsl" in said and "\n" not in said


def test_includes_that_double_at_each_level_are_refused(compiler, tmp_path):
    for level in range(25):
        (tmp_path / f"{level}.glsl").write_text(f'#include "{level + 1}.glsl"\n' * 2 * (level < 24))
    said = complaint(compiler, tmp_path / "a.comp", f'{HEAD}#include "0.glsl"\n{MAIN}')
    assert "may include at most 4,096 files" in said


def test_guarded_circles_and_backslashes_in_includes_compile(compiler, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "a.glsl").write_text('#ifndef A\n#define A\n#include "a.glsl"\n#endif\n')
    (tmp_path / "a.comp").write_text(f'{HEAD}#include "sub\\a.glsl"\n{MAIN}')
    assert compiler.compile(Shader(str(tmp_path / "a.comp")))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_utf_16_is_named(encoding, compiler, tmp_path):
    said = complaint(compiler, tmp_path / "b.glsl", (HEAD + MAIN).encode(encoding))
    assert said == f"{tmp_path / 'b.glsl'}: UTF-16, or not text at all; save it as UTF-8"
    assert complaint(compiler, tmp_path / "a.comp", f'{HEAD}#include "b.glsl"\n') == said


def test_a_name_that_is_not_utf_8_is_named(compiler, tmp_path):
    said = complaint(compiler, tmp_path / os.fsdecode(b"caf\xe9.comp"), HEAD + MAIN)
    assert said.endswith("caf\\xe9.comp: this name is not UTF-8; rename it")


def test_any_damage_to_the_header_of_an_array_file_is_bad_input(tmp_path):
    np.save(path := tmp_path / "a.npy", np.zeros((3, 4), np.float32))
    whole, draw, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[draw.randrange(6, 72)] = draw.choice(b"({['\"\\\0-9,:b\n")
        path.write_bytes(damaged)
        try:
            open_array(str(path))
        except BadInputError as error:
            refused += str(error).startswith(str(path))
    assert refused > 300
