"""What a shader expects from its host: buffers and push constants."""

from coopcheck.base.errors import SourceError
from coopcheck.spirv.binary import unquoted
from coopcheck.spirv.module import Module


def used_variables(module: Module, entry: str, *storage_classes: str) -> list[str]:
    used = {id for each in module.code(entry) for id in each.args}
    variables = (e for e in module.declarations if e.op == "OpVariable" and e.result in used)
    return [each.result for each in variables if each.args[0] in storage_classes]


def push_variable(module: Module, entry: str) -> str | None:
    return next(iter(used_variables(module, entry, "PushConstant")), None)


def entry_points(module: Module) -> dict[str, str]:
    """The ids of those for compute, by name."""
    points = (e for e in module.in_preamble("OpEntryPoint") if e.args[0] == "GLCompute")
    return {unquoted(each.args[2]): each.args[1] for each in points}


def entry_point(module: Module, name: str = "main") -> str:
    if name not in (points := entry_points(module)):
        others = f"; `entry` may be {', '.join(points)}" if points else ""
        raise SourceError(f"{module.file}: no compute entry point is named {name}{others}")
    return points[name]
