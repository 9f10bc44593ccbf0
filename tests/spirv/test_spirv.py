"""The reader on damaged files, and the arithmetic that the linter's proofs rest on."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopcheck.base.errors import SourceError
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.pool import Loss, run_tasks
from coopcheck.commands.lint_task import Lint
from coopcheck.lint import values
from coopcheck.model.jobs import Shader
from coopcheck.spirv import integers, reader
from tests.support import coopcheck, with_tests_importable
from tests.whole_support import K_MAJOR, SHADERS, tools

MUTANTS = 3000


def damaged(spirv, rng):
    words = np.frombuffer(spirv, "<u4").copy()
    at = rng.randint(1, len(words))
    match rng.randint(6):
        case 0:
            words = words[:at]
        case 1:
            words = np.delete(words, at)
        case 2:
            words[at] ^= 1 << rng.randint(32)
        case 3:
            words[at] = rng.randint(words[3])  # some other id
        case 4:
            words[at] = rng.choice([0, 1, 2, 2**31, 2**32 - 1])
        case 5:
            words[rng.randint(1, len(words), 8)] = rng.randint(2**32, size=8, dtype=np.uint32)
    return words.tobytes()


def outcome_of(announce, request):
    spirv, device = request
    announce(Phase.HOST, reader.READING)
    try:
        Lint(Shader("a.spv"), device=device).of_spirv(tools(), spirv)
    except SourceError as error:
        assert str(error).startswith("a.spv: ") and str(error).isprintable()
        return "refused"
    return "read"


def test_a_damaged_module_is_read_or_refused(compiler, lavapipe):
    """Any other exception would be raised here. A crash of the validator also exits 2."""
    files = (K_MAJOR, SHADERS / "mistakes.comp", SHADERS / "subgroups.comp")
    modules, rng = [compiler.compile(Shader(str(file))) for file in files], np.random.RandomState(0)
    requests = [(damaged(modules[i % 3], rng), lavapipe.setup.info) for i in range(MUTANTS)]
    outcomes = run_tasks(outcome_of, requests, with_tests_importable(lavapipe.launch), 2, 60)
    counts = Counter(each.label if isinstance(each, Loss) else each for _, each in outcomes)
    assert counts.keys() <= {"read", "refused", reader.READING}
    assert counts["read"] > 100 and counts["refused"] > 2000 and counts[reader.READING] < 10


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda spirv: b"", "not SPIR-V"),
        (lambda spirv: spirv[:12], "incomplete header"),
        (lambda spirv: spirv[:1001], "truncated"),
        (lambda spirv: spirv[:-4], "Missing OpFunctionEnd"),
        (lambda spirv: spirv[:20] + bytes(4) + spirv[24:], "word count: 0"),
    ],
)
def test_it_exits_2_with_the_cause(damage, said, compiler, tmp_path):
    (tmp_path / "a.spv").write_bytes(damage(compiler.compile(Shader(str(K_MAJOR)))))
    done = coopcheck("lint", "a.spv", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("coopcheck: a.spv: ") and said in done.stderr


WORDS = st.one_of(st.integers(0, 40), st.integers(0, 2**32 - 1), st.sampled_from([64, 2**32 - 8]))


@pytest.mark.parametrize(
    "name",
    [
        *("IAdd", "ISub", "IMul", "UDiv", "UMod", "BitwiseAnd", "BitwiseOr", "IEqual", "INotEqual"),
        *("ShiftLeftLogical", "ShiftRightLogical", "ShiftRightArithmetic"),
    ],
)
@given(st.tuples(WORDS, WORDS), st.tuples(*[st.integers(0, 8) | st.none()] * 2))
def test_known_low_bits_are_those_of_the_true_result(name, numbers, counts):
    blurred = [
        number if count is None else values.LowBits(number % 2**count, count)
        for number, count in zip(numbers, counts, strict=True)
    ]
    claimed = values.low_bits(values.compute(name, blurred, 32, 32))
    true = integers.compute(name, numbers, 32, 32)
    assert true is None or (true - claimed.value) % 2**claimed.count == 0
