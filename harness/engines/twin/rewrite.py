"""Makes the twin of a module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from harness.engines.twin import subgroups
from harness.engines.twin.arithmetic import Arithmetic
from harness.engines.twin.bfloat16 import lower_bfloat16
from harness.engines.twin.guards import guard
from harness.engines.twin.races import watch
from harness.engines.twin.transfers import Transfers
from harness.engines.twin.undefined import define
from harness.engines.twin.workshop import RefusalError, Settings, Site, Workshop
from harness.model.jobs import Shader
from harness.spirv import matrices
from harness.spirv.interface import push_variable, used_variables
from harness.spirv.module import Function, Instruction, Module
from harness.spirv.specialize import Value, specialize, workgroup_size
from harness.spirv.tidy import tidy
from harness.spirv.types import pointee

_OBJECT_TYPES = ("OpTypeTensorLayoutNV", "OpTypeTensorViewNV")
_FOREIGN = ("Cooperative", "Tensor", "BFloat16", "cooperative", "tensor", "bfloat16")


@dataclass(frozen=True)
class Rewritten:
    text: str
    sites: list[Site]
    scratch_words: int  # for each team
    group_words: int  # of the scratch buffer, for each workgroup


def rewrite(
    module: Module,
    entry: str,
    values: Mapping[int, Value],
    settings: Settings,
    library: Callable[[Shader], Module],
) -> Rewritten:
    """Uses the module up."""
    specialize(module, values)
    shop = Workshop(module, settings, workgroup_size(module, entry), library)
    specialize(module, {}, lambda type: shop.length(shop.matrices[type]))
    for type, matrix in shop.matrices.items():
        if matrix.bytes > 4:
            raise RefusalError.of(module[type], "with 64-bit components")
    for variable in used_variables(module, entry, "Workgroup") * settings.watches_shared:
        shop.watch_shared(variable)
    for each in list(module.declarations):
        define(shop, each)
    rewriter = _Rewriter(shop)
    for function in module.reachable(entry):
        rewriter.function(function)
    aliases = rewriter.types()
    new_entry = _wrap(shop, entry)
    lower_bfloat16(shop)
    if settings.in_lock_step:
        subgroups.relax_barriers(module)
    module.preamble = [each for each in module.preamble if not _is_foreign(" ".join(each.args))]
    tidy(module, new_entry, aliases)
    for each in module.declarations:
        if _is_foreign(each.op) or (each.op == "OpSpecConstantOp" and _is_foreign(each.args[0])):
            raise RefusalError.of(each)
    group_words = shop.scratch_words * shop.teams + 2 * shop.cell_count
    return Rewritten(module.text(), shop.sites, shop.scratch_words, group_words)


def _is_foreign(text: str) -> bool:
    return any(word in text for word in _FOREIGN)


class _Rewriter:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._module = shop, shop.module
        self._arithmetic = Arithmetic(shop)
        self._transfers = Transfers(shop, self._arithmetic)

    def function(self, function: Function) -> None:
        self._shop.code = []
        for each in function.body:
            define(self._shop, each)
            self._instruction(each)
        function.body = self._shop.code

    def _instruction(self, each: Instruction) -> None:
        shop, settings, result = self._shop, self._shop.settings, None
        if each.op in matrices.TRANSFERS:
            if not (result := self._transfers.rewrite(each)):
                return
        elif each.op.startswith(("OpCreateTensor", "OpTensorLayout", "OpTensorView")):
            result = self._transfers.rewrite_setter(each)
        elif each.op == "OpCooperativeMatrixLengthKHR":
            result = shop.constant(shop.length(shop.matrices[each.args[0]]), each.type)
        elif each.type in shop.matrices:
            result = self._arithmetic.rewrite(each)
        elif _is_foreign(each.op):
            raise RefusalError.of(each)
        elif each.op == "OpLoopMerge":  # unrolling would only cost compile time
            each.args[2:] = ["DontUnroll"]
        elif settings.subgroup != settings.device_subgroup:
            result = subgroups.emulate(shop, each)

        if result:
            shop.code.append(Instruction("OpCopyObject", [result], each.result, each.type))
        else:
            guard(shop, each)
            watch(shop, each)
            shop.code.append(each)

    def types(self) -> dict[str, str]:
        """Makes arrays of matrices. Returns the structs that replace layouts and views."""
        shop, aliases = self._shop, {}
        for each in list(self._module.declarations):
            if each.op in _OBJECT_TYPES:
                aliases[each.result] = self._transfers.object_type(each.result)
            elif matrix := shop.matrices.get(each.result):
                length = shop.constant(shop.length(matrix))
                each.op, each.args = "OpTypeArray", [matrix.component, length]
            elif each.op.endswith("ConstantComposite") and each.type in shop.matrices:
                each.args = each.args * shop.length(shop.matrices[each.type])
        return aliases


def _wrap(shop: Workshop, entry: str) -> str:
    """A new entry point, which takes the buffers' addresses from after the push constants."""
    module, count = shop.module, shop.settings.buffers + 1
    if not (push := push_variable(module, entry)):
        push = shop.variable("PushConstant", shop.type("Struct"))
        module.decorate(pointee(module, push), "Block")
    block = module[pointee(module, push)]
    members = range(len(block.args), len(block.args) + 2 * count)  # words, which need no padding
    for at, member in enumerate(members):
        block.args.append(shop.u32)
        module.decorate(block.result, "Offset", shop.settings.push_bytes + 4 * at, member=member)

    array, pointer = shop.array(shop.u32, 2 * count), shop.type("Pointer", "PushConstant", shop.u32)
    with shop.function(array) as (hook,):
        chains = [shop.emit("OpAccessChain", pointer, push, shop.constant(i)) for i in members]
        words = [shop.emit("OpLoad", shop.u32, each) for each in chains]
        shop.do("OpReturnValue", shop.emit("OpCompositeConstruct", array, *words))
    wrapper = shop.functions("entry", {}, run=entry, addresses=hook)["entry"]

    shop.require("OpCapability", "PhysicalStorageBufferAddresses")
    module.in_preamble("OpMemoryModel")[0].args[0] = "PhysicalStorageBuffer64"
    kept = [Instruction("OpEntryPoint", ["GLCompute", wrapper, '"main"'])]
    for each in module.preamble:
        if not each.op.startswith(("OpEntryPoint", "OpExecutionMode")):
            kept.append(each)
        elif each.args[0] == entry:
            kept.append(Instruction(each.op, [wrapper, *each.args[1:]]))
    module.preamble = kept
    return wrapper
