"""A seeded fuzz of lowered programs, which the native interpreter reads.

A lowered program is never stored, so a stranger can shape one only through SPIR-V. Each trial thus
changes a few words of a real shader. If the validator still accepts it, it is lowered and run. It
must give an outcome or be refused, and under `./dev sanitize` it must touch no wrong memory.
"""

import random
import re
from array import array
from collections import Counter
from types import SimpleNamespace

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.checking.preparation import dispatch_of
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.stand_ins import stand_in
from tests.rules.examples import EXAMPLES

TRIALS_FOR_EACH_SHADER = 8
HEADER_WORDS = 5
OP_CONSTANT = 43
# From OpConvertFToU to OpBitCount.
COMPUTING_OPS = range(109, 206)
WORDS = (0, 1, 2, 3, 31, 32, 33, 64, 255, 4096, 2**31 - 1, 2**31, 2**32 - 1, 0x7F800000, 0x7FC00000)


def instructions(words):
    """Yields the position and the opcode of each."""
    at = HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 2**16)
        yield at, opcode
        at += length


def mutated(rng, spirv):
    words = array("I", spirv)
    found = list(instructions(words))
    constants = [at for at, opcode in found if opcode == OP_CONSTANT]
    computing = [at for at, opcode in found if opcode in COMPUTING_OPS]
    for _ in range(rng.randint(1, 2)):
        if computing and rng.random() < 0.3:
            # A neighbouring opcode often takes the same operands, as OpSDiv does those of OpUDiv.
            words[rng.choice(computing)] += rng.choice((-2, -1, 1, 2))
        else:
            words[rng.choice(constants) + 3] = rng.choice(WORDS)
    return words.tobytes()


def test_a_valid_mutant_is_interpreted_or_refused(compiler):
    device = SimpleNamespace(info=stand_in(), compile=compiler.compile)
    endings = Counter()
    for name, example in EXAMPLES.items():
        if re.search(r"\b(for|while)\s*\(", example.path.read_text()):
            continue  # a changed loop may run for seconds before the interpreter gives up
        case = example.case("fixed")
        plan = case.parameters.prepare(case.rng(0), device)
        dispatch = dispatch_of(plan.jobs[0], plan.buffers(), device)
        for trial in range(TRIALS_FOR_EACH_SHADER):
            spirv = mutated(random.Random(f"{name} {trial}"), dispatch.spirv)
            try:
                outcome = Interpreter(subgroup_size=8).run(replace(dispatch, spirv=spirv))
                endings["faulty" if outcome.findings else "clean"] += 1
            except (SourceError, RefusalError):
                endings["refused"] += 1
            except Exception as error:
                error.add_note(f"This was trial {trial} on {name}.")
                raise
    assert min(endings[each] for each in ("clean", "faulty", "refused")) >= 20, endings
