"""The rules that need no values: stray layouts, what a callback may contain, and views' ranks."""

from collections.abc import Iterator

from coopcheck.lint.finding import LintMessage, Severity
from coopcheck.spirv import matrices, stray_layout
from coopcheck.spirv.module import Instruction, Module, Place

_ROLES = {
    matrices.LOAD_TENSOR: "decode",
    matrices.PER_ELEMENT: "per-element",
    matrices.REDUCE: "combining",
}
_TANGLED = {
    "OpControlBarrier": "a barrier",
    "OpGroup": "a subgroup operation",
    "OpSubgroup": "a subgroup operation",
    "OpCooperativeMatrix": "a cooperative-matrix operation",
}


def structural_findings(module: Module, entry: str) -> Iterator[LintMessage]:
    if module.has_stray_layout:
        yield _stray_layout(module)
    for each in module.code(entry):
        for callback in matrices.callbacks_of(module, each):
            yield from _tangled(module, callback, each)
        if each.op in (matrices.LOAD_TENSOR, matrices.STORE_TENSOR):
            tensor = matrices.transfer_of(module, each).tensor
            assert tensor
            if tensor.view and not tensor.view_has_dims and len(tensor.permute) != tensor.rank:
                text = (
                    f"a view without dimensions has {len(tensor.permute)} axes, and its layout "
                    f"has {tensor.rank}: the result is undefined"
                )
                fix = "give the view the layout's rank, or dimensions of its own"
                yield LintMessage(each.place, text, (fix,))


def _stray_layout(module: Module) -> LintMessage:
    return LintMessage(
        Place(module.file),
        "a type of Workgroup, Function or Private memory has an Offset or a stride, which "
        f"{stray_layout.RULE} forbids; this does not change what the shader computes",
        ("the compiler wrote these decorations, so a newer release of it may leave them out",),
        Severity.WARNING,
        rule="stray-layout",
    )


def _tangled(module: Module, callback: str, use: Instruction) -> Iterator[LintMessage]:
    role = f"the {_ROLES[use.op]} function {module.name(callback)}"
    for each in module.code(callback):
        what = next((text for start, text in _TANGLED.items() if each.op.startswith(start)), None)
        if what and each.op != "OpCooperativeMatrixLengthKHR":
            yield LintMessage(
                each.place,
                f"{what} ({each.op}) in {role}, which any invocation may call on its own",
                ("do this before the call, and hand the result over in shared memory",),
                context=(f"passed as a callback at {use.place}",),
                rule="tangled-callback",
            )
