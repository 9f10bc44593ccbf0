"""Push constants that a program never set: the device had some value there, and nobody knows it."""

from collections.abc import Sequence

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.shader import module_of
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.finding import Finding
from coopcheck.spirv.interface import push_variable
from coopcheck.spirv.types import ACCESS_CHAINS, integer, offset_of, pointee


def require_pushed(dispatch: Dispatch, unset: Sequence[int], subgroup_size: int) -> None:
    if _matters(dispatch, unset, subgroup_size):
        raise RefusalError(
            "its result depends on push constants that were never pushed, so nobody knows what "
            "the device was given"
        )


def unset_push_finding(
    dispatch: Dispatch, unset: Sequence[int], subgroup_size: int
) -> Finding | None:
    """The specification's "Push Constant Updates": they are undefined until they are set."""
    try:
        if not _matters(dispatch, unset, subgroup_size):
            return None
        offset = next((at for at in unset if _matters(dispatch, [at], subgroup_size)), unset[0])
    except (RefusalError, SourceError):
        return None
    module, entry = module_of(dispatch)
    variable = push_variable(module, entry)
    assert variable
    block = pointee(module, variable)
    starts = [(offset_of(module, block, index), index) for index in range(len(module[block].args))]
    _, member = max((each for each in starts if each[0] <= offset), default=starts[0])
    name = module.member_names.get((block, member))
    finding = Finding(
        rule="unset-push-constant",
        message=(
            f"the result depends on the push constant {f'{name}, ' if name else ''}at byte "
            f"{offset}, which the program never set"
        ),
        file=dispatch.source,
        fix=("Push all of the block before the dispatch, in the same command buffer.",),
    )
    for each in module.code(entry):
        is_into_block = each.op in ACCESS_CHAINS and each.args[0] == variable and each.args[1:]
        if is_into_block and integer(module, each.args[1]) == member:
            return finding.at(each.place.file, each.place.line, each.number, each.op)
    return finding


def _matters(dispatch: Dispatch, unset: Sequence[int], subgroup_size: int) -> bool:
    """A layout often has more than a shader reads, so this asks whether their value matters."""
    push = bytearray(dispatch.push_bytes)
    if not (inside := [offset for offset in unset if offset + 4 <= len(push)]):
        return False
    for offset in inside:
        push[offset : offset + 4] = b"\xff" * 4
    engine = Interpreter(subgroup_size=subgroup_size, workgroups="sample", seed=0)
    with_zeros, with_ones = engine.run(dispatch), engine.run(replace(dispatch, push=bytes(push)))
    return with_zeros.buffers != with_ones.buffers
