"""A case with all that a shader declares, and a mark for each thing that only its author knows."""

import math
from collections.abc import Mapping
from typing import Any

from coopcheck.cases.bindings.keys import UNKNOWN
from coopcheck.cases.bindings.push import push_block
from coopcheck.spirv.module import Instruction, Module
from coopcheck.spirv.specialize import Value, specialize, workgroup_size
from coopcheck.spirv.types import scalar_name
from coopcheck.templates.buffers import Buffers, blank, type_name
from coopcheck.templates.toml_text import Entry, table

HEAD = f"""# Fill in each "{UNKNOWN}", then give this file to `coopcheck run`.
# A number may be an expression over the sizes, such as "ceil(rows / 64)"."""


def template(module: Module, entry: str, first_keys: Mapping[str, Any]) -> str:
    """Returns the text of the case file. It changes the module, by specializing it."""
    constants = _constants(module)
    specialize(module, {})
    size = " x ".join(map(str, workgroup_size(module, entry)))
    is_size_specialized = any("workgroup" in remark for *_, remark in constants)
    each = (
        "see the constants for their size"
        if is_size_specialized
        else f"each has {size} invocations"
    )
    keys = [(key, value, "") for key, value in first_keys.items() if value]
    lines = [HEAD, *table((), [*keys, ("groups", [UNKNOWN], f"along x, y and z; {each}")])]
    lines += table(("sizes",), [], "names of your own, such as: rows = 64")
    lines += table(("constants",), constants, "as the shader has them") if constants else []

    buffers = Buffers(module, entry)
    if block := push_block(module, entry):
        members = block.parts().items()
        push = [(key, blank(part, buffers.pointed_at), type_name(part)) for key, part in members]
        lines += table(("push",), push)
    return "\n".join([*lines, *buffers.lines()]) + "\n"


def _constants(module: Module) -> list[Entry]:
    by_id: dict[int, list[Instruction]] = {}
    for each in module.declarations:
        if (number := module.number(each.result, "SpecId")) is not None:
            by_id.setdefault(number, []).append(each)
    sizing = {id for each in module.in_preamble("OpExecutionModeId") for id in each.args[2:]}
    for each in module.declarations:
        if module.decoration(each.result, "BuiltIn") == ["WorkgroupSize"]:
            sizing.update(each.args)

    entries: list[Entry] = []
    for number, alike in sorted(by_id.items()):
        # local_size_x_id makes a constant with no name, beside any that the author declared.
        constant = max(alike, key=lambda each: bool(module.names.get(each.result)))
        name, value = module.names.get(constant.result), _default(module, constant)
        is_size = any(each.result in sizing for each in alike)
        remark = scalar_name(module, constant.type)
        if name:
            remark += f", id {number}"
        if is_size:
            remark += ": invocations in a workgroup"
        is_placeholder = is_size and not name and value == 1
        entries.append((name or str(number), UNKNOWN if is_placeholder else value, remark))
    return entries


def _default(module: Module, constant: Instruction) -> Value:
    if not constant.args:
        return constant.op.endswith("True")
    text = constant.args[0]
    if module[constant.type].op == "OpTypeInt":
        return int(text)
    if text.endswith(("p+128", "p+1024")):  # beyond the largest exponent
        return -math.inf if text.startswith("-") else math.inf
    return float.fromhex(text) if "x" in text else float(text)
