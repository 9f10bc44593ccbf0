"""Push constants that a program never set: the device had some value there, and nobody knows it."""

from collections.abc import Sequence

from msgspec.structs import replace

from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.dispatch import Dispatch


def require_pushed(dispatch: Dispatch, unset: Sequence[int], subgroup_size: int) -> None:
    """A layout often has more than a shader reads, so this asks whether their value matters."""
    push = bytearray(dispatch.push_bytes)
    if not (inside := [offset for offset in unset if offset + 4 <= len(push)]):
        return
    for offset in inside:
        push[offset : offset + 4] = b"\xff" * 4
    engine = Interpreter(subgroup_size=subgroup_size, workgroups="sample", seed=0)
    with_zeros, with_ones = engine.run(dispatch), engine.run(replace(dispatch, push=bytes(push)))
    if with_zeros.buffers != with_ones.buffers:
        raise RefusalError(
            f"its result depends on push constants that were never pushed, from byte {inside[0]}: "
            "their value is undefined, which is a fault in the program"
        )
