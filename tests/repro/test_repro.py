"""Reproducers are really compiled and run."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from coopcheck.cases.files.writer import as_toml
from tests.crashing import MISCOMPILED, WILD
from tests.faulty_driver import environment, manifest, miscompiling
from tests.gemm_mutants import KERNEL, OWN
from tests.mutants import WILD_POINTER, edited
from tests.support import coopcheck, run_to_json

PREFIX = Path(sys.prefix)
TOOLS = {"PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"}
FAULT = " + (row == 8 && column == 9 && p.k > 8 ? 1 : 0)"


def reproduce(folder, case_id, *arguments, command="run"):
    run_to_json(folder, *arguments, command=command)
    out = folder / "out dir"
    done = coopcheck(
        "repro", folder / "results.json", case_id, "-o", out, "--device=lavapipe", "--allow-python"
    )
    assert done.returncode == 0, done.stderr
    for path in out.iterdir():
        assert str(folder).encode() not in path.read_bytes(), path
        assert f"{Path.home()}/".encode() not in path.read_bytes(), path
    assert "accepts `shader.spv`" in (out / "README.md").read_text()
    build(out)
    return out


def build(out):
    library = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lvulkan"]
    flags = ["c++", "-std=c++17", "-Wall", "-Werror", "repro.cpp", f"-I{PREFIX}/include", *library]
    subprocess.run([*flags, "-o", "repro"], cwd=out, env=os.environ | TOOLS, check=True)


def execute(out, lavapipe):
    validation = {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_PATH": str(PREFIX / "share/vulkan/explicit_layer.d"),
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "1",
        "VK_LOADER_DEBUG": "layer",
    }
    environment = os.environ | lavapipe.launch.environment | validation
    done = subprocess.run("./repro", cwd=out, env=environment, capture_output=True, text=True)
    assert 'Inserted device layer "VK_LAYER_KHRONOS_validation"' in done.stderr
    assert "Validation" not in done.stdout, done.stdout
    return done.returncode, done.stdout.splitlines()[-1]


def test_a_large_fault_shrinks_and_its_program_fails_until_it_is_mended(tmp_path, lavapipe):
    (tmp_path / "a.comp").write_text(edited("gemm/tiled.comp", "(sum);", f"(sum{FAULT});"))
    (tmp_path / "a.toml").write_text(
        'kind="gemm"\nname="```x"\nm=512\nn=512\nk=512\ndata="random"\nshader="a.comp"'
    )
    out = reproduce(tmp_path, "gemm/a/```x", tmp_path / "a.toml")

    case = tomllib.loads((out / "case.toml").read_text())
    assert (case["m"], case["n"], case["k"], "data" in case) == (9, 10, 9, False)
    assert "````\nshader-fault  gemm/a/```x" in (out / "README.md").read_text()
    assert coopcheck("run", out / "case.toml", "--device=lavapipe").returncode == 1
    assert execute(out, lavapipe) == (1, "RESULT: FAIL")

    source = (out / "shader.comp").read_text()
    (out / "shader.comp").write_text(source.replace("? 1 : 0", "? 0 : 0"))
    glslc = ["glslc", "--target-env=vulkan1.3", "shader.comp", "-o", "shader.spv"]
    subprocess.run(glslc, cwd=out, env=os.environ | TOOLS, check=True)
    assert execute(out, lavapipe) == (0, "RESULT: PASS")


def test_a_misreading_layout_is_reproduced_by_its_probe(tmp_path, lavapipe):
    out = reproduce(tmp_path, "reports/transposed-q4k/wrong-axis", "-k", "wrong-axis")
    assert "setTensorLayoutBlockSizeNV(layout, 256, 1)" in (out / "README.md").read_text()
    assert execute(out, lavapipe) == (1, "RESULT: FAIL")


def test_a_callback_is_reproduced_with_its_smallest_block(tmp_path, lavapipe):
    (tmp_path / "a.glsl").write_text(edited("formats/q4_0.glsl", "& 15", "& 7"))
    arguments = (tmp_path / "a.glsl", "--format=Q4_0")
    out = reproduce(tmp_path, "decode/q4_0/decode", *arguments, command="decode")
    assert "1 of 32 elements" in (out / "README.md").read_text()
    assert execute(out, lavapipe) == (1, "RESULT: FAIL")


def test_a_crash_is_shrunk_and_crashes_again(tmp_path, lavapipe):
    (tmp_path / "a.comp").write_text(WILD)
    (tmp_path / "a.toml").write_text('kind="gemm"\nm=3\nn=1\nk=1\nshader="a.comp"')
    driver, out, results = ("--driver", manifest()), tmp_path / "out", tmp_path / "results.json"
    coopcheck("run", tmp_path / "a.toml", *driver, "--json", results, **environment(MISCOMPILED))
    done = coopcheck("repro", results, "gemm/a", "-o", out, *driver, **environment(MISCOMPILED))
    assert done.returncode == 0, done.stderr
    assert tomllib.loads((out / "case.toml").read_text())["m"] == 1
    build(out)
    assert execute(out, miscompiling(lavapipe, MISCOMPILED))[0] < 0


def test_a_kernel_that_is_never_dispatched_still_gets_its_folder(tmp_path):
    (tmp_path / "a.comp").write_text(WILD_POINTER)
    (tmp_path / "a.toml").write_text('kind="gemm"\nm=3\nn=1\nk=1\nshader="a.comp"')
    run_to_json(tmp_path, tmp_path / "a.toml")
    out = tmp_path / "out"
    done = coopcheck("repro", tmp_path / "results.json", "gemm/a", "-o", out, "--device=lavapipe")
    assert done.returncode == 0, done.stderr
    report = (out / "README.md").read_text()
    assert "[out-of-bounds]" in report
    assert "It could fault or hang a GPU" in report
    assert str(tmp_path) not in report


@pytest.mark.parametrize(
    ("case_id", "folder", "code", "said"),
    [
        ("reports/transposed-q4k/mistak", "new", 2, "did you mean reports/transposed-q4k/mistake?"),
        ("reports/transposed-q4k/fix", "new", 2, "is software-only, not a failure"),
        ("reports/transposed-q4k/wrong-axis", ".", 2, "must be a new or empty folder"),
        ("reports/transposed-q4k/mistake", "new", 125, "there is nothing to run"),
    ],
)
def test_what_cannot_be_reproduced_says_why(case_id, folder, code, said, tmp_path):
    run_to_json(tmp_path, "-k", "reports/transposed")
    done = coopcheck(
        "repro", "results.json", case_id, "-o", folder, "--device=lavapipe", cwd=tmp_path
    )
    assert done.returncode == code
    assert said in done.stderr


def test_an_authors_kernel_is_reproduced_with_its_bindings_and_constants(tmp_path, lavapipe):
    (tmp_path / "a.comp").write_text(KERNEL.read_text().replace("z * stride_a", "z * M * lda"))
    stated = OWN | {"shader": "a.comp", "batch": 4, "robust": True, "beta": 1}
    (tmp_path / "a.toml").write_text(as_toml("gemm/a", stated, ""))
    out = reproduce(tmp_path, "gemm/a", tmp_path / "a.toml")

    assert tomllib.loads((out / "case.toml").read_text())["batch"] == 2
    again = coopcheck("run", out / "case.toml", "--device=lavapipe")
    assert "the batch stride of A is assumed packed" in again.stdout
    assert execute(out, lavapipe) == (1, "RESULT: FAIL")


def test_a_reproducer_takes_the_authors_index_function_along(tmp_path, lavapipe):
    (tmp_path / "i.glsl").write_text("uint index(uint r, uint c, uint m, uint n) { return r; }")
    (tmp_path / "i.py").write_text("def index(r, c, m, n): return c")
    (tmp_path / "a.toml").write_text('kind="gemm"\nm=9\nn=9\nk=9\nb_index="i.glsl"')
    out = reproduce(tmp_path, "gemm/a", tmp_path / "a.toml")
    assert "different indices" in coopcheck("run", out / "case.toml", "--device=lavapipe").stdout
    assert execute(out, lavapipe) == (1, "RESULT: FAIL")
