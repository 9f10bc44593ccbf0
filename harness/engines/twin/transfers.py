"""Rewrites layouts, views, and the loads and stores of matrices."""

from functools import cache

from harness.engines.twin.arithmetic import Arithmetic, use_number
from harness.engines.twin.shared_memory import SharedArray
from harness.engines.twin.workshop import RefusalError, Site, Workshop
from harness.lint.alignment import element_bytes
from harness.lint.blocks import block_type
from harness.numerics.addressing.access import CLAMP_MODES
from harness.spirv.matrices import Tensor, Transfer, rank_of, transfer_of
from harness.spirv.module import Instruction
from harness.spirv.types import PHYSICAL, chain, integer, pointee, size_of, steps, storage_class


class Transfers:
    def __init__(self, shop: Workshop, arithmetic: Arithmetic) -> None:
        self._shop, self._module, self._arithmetic = shop, shop.module, arithmetic
        self._decoder = cache(self._make_decoder)

    def object_type(self, type: str) -> str:
        """The struct that stands for a layout or a view."""
        op = self._module[type].op.replace("OpType", "OpCreate")
        return self._module[self._setter(op, rank_of(self._module, type))].type

    def rewrite_setter(self, each: Instruction) -> str:
        shop, arguments = self._shop, each.args[:1]
        if values := [shop.word(value) for value in each.args[1:]]:
            array = shop.array(shop.u32, len(values))
            arguments.append(shop.emit("OpCompositeConstruct", array, *values))
        setter = self._setter(each.op, rank_of(self._module, each.type))
        return shop.call(setter, *arguments, shop.site(Site(each)))

    def rewrite(self, each: Instruction) -> str | None:
        shop, transfer = self._shop, transfer_of(self._module, each)
        matrix, tensor = transfer.matrix, transfer.tensor
        where, defines, hooks = self._memory(transfer)
        defines |= {
            **shop.team(matrix),
            "M": matrix.rows,
            "N": matrix.columns,
            "USE": use_number(matrix),
            "UNIT": matrix.bytes,
            "BITS": f"uint{8 * matrix.bytes}_t",
            "STORE": transfer.is_store,
            "ALIGNMENT": transfer.alignment,
            **(self._tensor_defines(tensor) if tensor else self._strided_defines(transfer)),
        }
        if tensor and tensor.decode:
            hooks["decode"] = self._decoder(tensor.decode, tensor.rank)
        function = shop.functions("transfer", defines, **hooks)["transfer"]
        words_type, _, addressing_type, _ = shop.parameter_types(function)

        if tensor:
            view = tensor.view or self._plain_view()
            addressing = shop.emit("OpCompositeConstruct", addressing_type, tensor.layout, view)
        elif transfer.stride:
            addressing = shop.word(transfer.stride)
        else:
            raise RefusalError.of(each, "without a stride")
        given = shop.declare("OpConstantNull", words_type)
        if transfer.object and (transfer.is_store or (tensor and tensor.view)):
            given = self._arithmetic.words(transfer.object)
        words = shop.call(function, given, where, addressing, shop.site(Site(each)))
        return None if transfer.is_store else self._arithmetic.from_words(words, matrix.component)

    def _setter(self, op: str, rank: int) -> str:
        return self._shop.functions("setters", {"RANK": rank})[op]

    def _plain_view(self) -> str:
        return self._shop.call(self._setter("OpCreateTensorViewNV", 1), self._shop.constant(0))

    def _tensor_defines(self, tensor: Tensor) -> dict[str, object]:
        module = self._module
        defines: dict[str, object] = {
            "RANK": tensor.rank,
            "CLAMP": CLAMP_MODES.index(tensor.clamp),
            "VIEW_RANK": len(tensor.permute) or 1,
            "PERMUTE": ", ".join(map(str, tensor.permute)) or None,
            "VIEW_HAS_DIMS": tensor.view_has_dims,
            "VECTOR_LANES": module.type_of(f).args[1] if (f := tensor.vector_decode) else 1,
        }
        if tensor.decode:
            # The specification does not say whether the padding at a block's end counts.
            size = size_of(module, block_type(module, tensor.decode), self._shop.settings.otherwise)
            defines |= {"DECODE": True, "UNIT": size}
        return defines

    def _strided_defines(self, transfer: Transfer) -> dict[str, object]:
        return {
            "ELEMENT_BYTES": element_bytes(self._module, transfer),
            "COLUMN_MAJOR": transfer.is_column_major,
            "LINE": "M" if transfer.is_column_major else "N",
        }

    def _memory(self, transfer: Transfer) -> tuple[str, dict[str, object], dict[str, str]]:
        """Where the transfer starts, and the defines and hooks that reach that memory."""
        shop, module = self._shop, self._module
        root, indices = chain(module, transfer.pointer)
        storage = storage_class(module, root)
        if storage == PHYSICAL:
            return shop.emit("OpConvertPtrToU", shop.u64, transfer.pointer), {}, {}
        if module[root].op != "OpVariable":
            raise RefusalError.of(transfer.instruction, "through a variable pointer")
        if storage == "Workgroup":
            array = SharedArray(shop, transfer, root, indices)
            return self._offset(array.type, array.indices), array.defines(), array.hooks()
        binding = module.number(root, "Binding")
        return self._offset(pointee(module, root), indices), {"BINDING": binding}, {}

    def _offset(self, type: str, indices: list[str]) -> str:
        shop, module = self._shop, self._module
        total = shop.constant(0, shop.u64)
        walked = steps(module, type, [integer(module, index) for index in indices])
        for step, index in zip(walked, indices, strict=True):
            term = shop.constant(step.offset, shop.u64)
            if step.stride:
                wide = shop.emit("OpUConvert", shop.u64, shop.word(index))
                term = shop.emit("OpIMul", shop.u64, wide, shop.constant(step.stride, shop.u64))
            total = shop.emit("OpIAdd", shop.u64, total, term)
        return total

    def _make_decoder(self, callback: str, rank: int) -> str:
        shop, coordinates = self._shop, self._shop.array(self._shop.u32, rank)
        pointer_type, *array_types = shop.parameter_types(callback)
        with shop.function(shop.u32, shop.u64, coordinates, coordinates) as (hook, address, *given):
            arguments = [shop.emit("OpConvertUToPtr", pointer_type, address)]
            for array, type in zip(given, array_types, strict=True):
                element = self._module[type].args[0]  # may be signed
                parts = (shop.emit("OpCompositeExtract", shop.u32, array, i) for i in range(rank))
                cast = [shop.from_word(part, element) for part in parts]
                arguments.append(shop.emit("OpCompositeConstruct", type, *cast))
            shop.do("OpReturnValue", shop.word(shop.call(callback, *arguments)))
        return hook
