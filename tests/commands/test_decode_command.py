"""coopcheck decode, as a shader author uses it."""

import signal

import gguf
import pytest
from numpy.random import RandomState

from coopcheck.base.resources import SHADERS
from coopcheck.numerics.formats import FORMATS
from coopcheck.numerics.formats.base import as_bytes
from tests.mutants import edited
from tests.support import COMMAND, coopcheck, run_to_json, start_heeding_ctrl_c

Q4_K = SHADERS / "formats" / "q4_k.glsl"
FAULTY = edited("formats/q4_k.glsl", "(scale_byte >> 6)", "(min_byte >> 6)")
SIGNATURE = "const in Block block, const in uint block_coords[2],"


def decode(folder, *arguments):
    return run_to_json(folder, *arguments, command="decode")


@pytest.mark.parametrize("layout", ["row-major", "k-major"])
def test_a_right_callback_is_clean_under_validation(layout, tmp_path):
    done, cases = decode(tmp_path, Q4_K, "--format", "q4_K", "--layout", layout, "--validate")
    assert done.returncode == 0
    case = cases["decode/q4_k/decode"]
    assert case["verdict"] == "software-only"
    assert case["paths"] == ["numpy", "software", "interpreter"]


def test_a_fault_has_its_field_and_a_smallest_block(tmp_path):
    file = tmp_path / "my callback.glsl"
    file.write_bytes(b"\xef\xbb\xbf" + FAULTY.replace("\n", "\r\n").encode())
    done, cases = decode(tmp_path, file, "--format", "Q4_K", "--layout", "k-major")
    diagnosis = cases["decode/q4_k/decode"]["diagnosis"]
    assert (done.returncode, diagnosis["fields"]) == (1, ["scales"])
    assert len(bytes.fromhex(diagnosis["example"]["hex"])) == 144
    assert f"smallest failing block: {diagnosis['example']['hex']}" in done.stdout


def test_includes_macros_and_a_vector_form(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "body.glsl").write_text(edited("formats/q4_0.glsl", "q) - 8", "q) - BIAS"))
    (tmp_path / "a.glsl").write_text(
        '#include "body.glsl"\n'
        "f16vec2 decode_v(const in Block b, const in uint x[2], const in uint y[2]) {\n"
        "    const uint next[2] = {y[0], y[1] + STEP};\n"
        "    return f16vec2(decode(b, x, y), decode(b, x, next));\n}\n"
    )
    arguments = (tmp_path / "a.glsl", "--format=Q4_0", "-I", tmp_path / "inc", "-DBIAS=8")
    assert decode(tmp_path, *arguments, "-DSTEP")[0].returncode == 0
    _, cases = decode(tmp_path, *arguments, "-DSTEP=0")
    assert [case["verdict"] for case in cases.values()] == ["software-only", "shader-fault"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("index / 32,", "indx / 32,", "a.glsl:12: error: 'indx'"),
        ("uint8_t qs[128];", "uint8_t qs[128]", "a.glsl:6: error"),
        (SIGNATURE, "const in Block block,", "a.glsl:8: decode has 2 parameters, not 3"),
        (SIGNATURE, "Block block, const in uint block_coords[2],", "as 'const in'"),
        ("uint block_coords[2]", "uvec2 block_coords", "an array of two uints"),
        ("float16_t decode(", "double decode(", "returns double"),
        ("float16_t decode(", "void main() {}\nfloat16_t decode(", "a.glsl:8: a callback's file"),
        ("// Q4_K", '#include "gone.glsl"\n//', "cannot find gone.glsl"),
        ("// Q4_K", '#include "a.glsl"\n//', "includes nest more than 32 deep"),
        (
            "float16_t decode(",
            f"float16_t other({SIGNATURE} const in uint c[2]) {{ return 0.0hf; }}\n"
            "float16_t decode(",
            "(other, decode); use --function",
        ),
    ],
)
def test_a_broken_source_exits_2_or_skips_for_bisect(old, new, said, tmp_path):
    (tmp_path / "a.glsl").write_text(edited("formats/q4_k.glsl", old, new))
    arguments = ("decode", "a.glsl", "--format", "Q4_K", "--device", "lavapipe")
    done = coopcheck(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert said in done.stderr
    if "indx" in new:
        assert coopcheck(*arguments, "--skip-broken", cwd=tmp_path).returncode == 125


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([Q4_K, "--format", "Q9_X"], "unknown format Q9_X; choose from F32, "),
        ([Q4_K, "--format", "all"], "needs llama.cpp's"),
        ([Q4_K, "--format", "Q4_K", "--function", "nope"], "no function named nope"),
        ([Q4_K, "--format", "mine", "--block-bytes", 4], "go together"),
        (["gone.glsl", "--format", "Q4_K"], "gone.glsl: No such file"),
        ([Q4_K, "--format", "Q4_K", "--gguf", "gone.gguf"], "gone.gguf: No such file"),
        ([Q4_K, "--format", "Q4_K", "--gguf", Q4_K], "not a GGUF file"),
    ],
)
def test_bad_usage_exits_2(arguments, said):
    done = coopcheck("decode", *arguments, "--device", "lavapipe")
    assert done.returncode == 2
    assert said in done.stderr


REFERENCE = """import numpy as np
{}
def decode(raw):
    return raw[:, :2].copy().view(np.float16).astype(np.float32) * raw[:, 2:].view(np.int8)
"""


@pytest.mark.parametrize(
    ("preamble", "field"), [("", "bytes"), ('BLOCK = [("s", "f2"), ("q", "i1", 32)]', "q")]
)
def test_an_authors_own_format(preamble, field, tmp_path):
    (tmp_path / "ref.py").write_text(REFERENCE.format(preamble))
    (tmp_path / "bad.glsl").write_text(edited("formats/q8_0.glsl", "[index]", "[index ^ 1]"))
    own = ("--format=mine", "--reference", tmp_path / "ref.py", "--block-bytes=34")
    own += ("--block-values=32",)
    assert decode(tmp_path, SHADERS / "formats" / "q8_0.glsl", *own)[0].returncode == 0
    _, cases = decode(tmp_path, tmp_path / "bad.glsl", *own)
    assert cases["decode/mine/decode"]["diagnosis"]["fields"] == [field]


def test_an_error_in_the_reference_names_its_line(tmp_path):
    (tmp_path / "ref.py").write_text("def mine(raw):\n    return oops\n")
    own = ("--format=mine", "--reference=ref.py:mine", "--block-bytes=144", "--block-values=256")
    done = coopcheck("decode", Q4_K, *own, "--device=lavapipe", cwd=tmp_path)
    assert done.returncode == 2
    assert "ref.py:2: NameError" in done.stderr


@pytest.fixture
def model(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    for name, count in (("blk.0.w", 9000), ("blk.1.w", 5)):
        blocks = FORMATS["q4_k"].draw(RandomState(count), count, exact=False)
        blocks["d"][-1], blocks["scales"][-1] = 2**-9 + 2**-19, 0xFF if count == 5 else 0
        writer.add_tensor(name, as_bytes(blocks), raw_dtype=gguf.GGMLQuantizationType.Q4_K)
    writer.add_token_list(["a", "bc"])
    writer.add_token_scores([0.5, 1.5])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return tmp_path / "model.gguf"


def test_real_weights_are_checked_as_well(model, tmp_path):
    counts = [
        decode(tmp_path, Q4_K, "--format=Q4_K", *extra)[1]["decode/q4_k/decode"]["elements"]
        for extra in ([], ["--gguf", model], ["--gguf", model, "--tensor", "*.1.*"])
    ]
    assert [count - counts[0] for count in counts] == [0, 9005 * 256, 5 * 256]


def test_a_fault_that_only_the_model_triggers_names_the_tensor(model, tmp_path):
    trigger = "(float(block.d) == exp2(-9.0) + exp2(-19.0) ? 0 : float(block.d)) *"
    (tmp_path / "a.glsl").write_text(edited("formats/q4_k.glsl", "float(block.d) *", trigger))
    done, _ = decode(tmp_path, tmp_path / "a.glsl", "--format=Q4_K", "--gguf", model)
    assert done.returncode == 1
    assert "Found in blk.1.w" in done.stdout


@pytest.mark.parametrize("kept", [0, 10, 60, 125, 5000])
def test_a_truncated_model_exits_2(kept, model):
    model.write_bytes(model.read_bytes()[:kept])
    done = coopcheck("decode", Q4_K, "--format=Q4_K", "--gguf", model)
    assert done.returncode == 2
    assert "model.gguf: truncated" in done.stderr


def test_watch_checks_again_when_an_included_file_is_saved(tmp_path):
    (tmp_path / "a.glsl").write_text('#include "b.glsl"\n')
    (tmp_path / "b.glsl").write_text(FAULTY)
    command = [*COMMAND, "decode", tmp_path / "a.glsl", "--format=Q4_K", "--device=lavapipe"]
    with start_heeding_ctrl_c([*command, "--watch"]) as process:

        def one_round():
            return "".join(iter(lambda: _unless_watching(process.stdout.readline()), ""))

        assert "1 finding" in one_round()
        (tmp_path / "b.glsl").write_text(Q4_K.read_text())
        assert "No findings" in one_round()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def _unless_watching(line):
    return "" if line.startswith("Watching") else line
