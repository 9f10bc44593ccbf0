"""What only some invocations of a scope do, or do differently, and loops that do not end."""

from coopcheck.engines.engine import UnfinishedError
from coopcheck.engines.interpreter.wording.event import EventContext
from coopcheck.model.finding import Finding, Level


def barrier(scene: EventContext) -> Finding:
    count, size, absent = scene.event.values
    message = (
        f"only {count} of the workgroup's {size} invocations reach this barrier; "
        f"invocation {absent} does not"
    )
    fix = "move the barrier out of the branch, and return only after the last one"
    return scene.finding("divergent-barrier", message, fix=(fix,))


def matrix(scene: EventContext) -> Finding:
    count, size, absent, is_workgroup = scene.event.values
    lanes, scope = scene.run.program.lanes, "workgroup" if is_workgroup else "subgroup"
    message = f"only {count} of the {scope}'s {size} invocations reach this matrix operation"
    if absent < lanes:
        return scene.finding("divergent-matrix", f"{message}; invocation {absent} does not")
    fix = f"make the workgroup's size a multiple of {size}"
    return scene.finding("divergent-matrix", f"{message}: the workgroup has {lanes}", fix=(fix,))


def nonuniform(scene: EventContext) -> Finding:
    operand, first, its, other = scene.event.values
    is_tensor = "Tensor" in scene.instruction.op
    what = "the tensor's layout or view" if is_tensor else "the stride"
    what = {-1: "the invocation to broadcast from", 0: "the offset"}.get(operand, what)
    values = f"{its:,} in invocation {first}, and {other:,} in invocation {scene.event.lane}"
    if operand == 0:
        both = f"invocations {first} and {scene.event.lane}"
        values = f"it differs by {abs(other - its):,} bytes between {both}"
    message = f"{what} must be the same in all invocations that take part: {values}"
    return scene.finding("nonuniform-operand", message)


def endless(scene: EventContext) -> Finding:
    _, repeats = scene.event.values
    if scene.event.kind == "Spin" and scene.run.total * scene.run.program.lanes > 1:
        waiting = "a loop that waits for another subgroup or workgroup"
        raise UnfinishedError(
            f"{scene.instruction.place}: the interpreter cannot execute {waiting}"
        )
    if repeats:
        return scene.finding("endless-loop", "this loop never ends: its state repeats")
    return scene.finding("endless-loop", "this loop never ends: no value makes it stop")


def gave_up(scene: EventContext) -> str:
    return f"the interpreter gave up on this loop after {scene.event.values[0]:,} iterations"


def long_loop(scene: EventContext) -> Finding:
    return scene.finding("undecided", gave_up(scene), level=Level.WARNING)
