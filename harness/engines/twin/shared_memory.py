"""The hooks through which a matrix load or store reaches an array in shared memory."""

from math import prod

from harness.engines.twin.races import watch
from harness.engines.twin.workshop import RefusalError, Workshop
from harness.spirv.matrices import Transfer
from harness.spirv.module import Instruction
from harness.spirv.types import integer, pointee, size_of, steps


class SharedArray:
    """The innermost arrays and vectors that a pointer leads into, as one run of scalars."""

    def __init__(self, shop: Workshop, transfer: Transfer, root: str, indices: list[str]) -> None:
        module = shop.module
        self._shop, self._transfer, self._root = shop, transfer, root
        walked = list(steps(module, pointee(module, root), [integer(module, i) for i in indices]))
        structs = [at for at, step in enumerate(walked) if step.composite.op == "OpTypeStruct"]
        start = structs[-1] + 1 if structs else 0
        self.indices = indices[start:]
        self.type = (
            walked[start].composite.result if self.indices else pointee(module, transfer.pointer)
        )

        self._lengths, self._scalar = [], self.type
        while (found := module[self._scalar]).op in ("OpTypeArray", "OpTypeVector"):
            count = found.args[1]
            self._lengths.append(int(count) if count.isdecimal() else integer(module, count) or 1)
            self._scalar = found.args[0]
        self._bytes = size_of(module, self._scalar)
        is_packed = size_of(module, self.type) == prod(self._lengths) * self._bytes
        if found.op not in ("OpTypeInt", "OpTypeFloat") or self._bytes > 4 or not is_packed:
            raise RefusalError.of(transfer.instruction, "on a shared array of this type")

        self._outer = []  # constants, or private variables that hand an index to the hooks
        for index in indices[:start]:
            is_known = integer(module, index) is not None
            self._outer.append(index if is_known else shop.variable("Private", shop.u32))
            if not is_known:
                shop.do("OpStore", self._outer[-1], shop.word(index))

    def defines(self) -> dict[str, object]:
        return {"SHARED_BYTES": prod(self._lengths) * self._bytes, "SCALAR_BYTES": self._bytes}

    def hooks(self) -> dict[str, str]:
        shop, u32, is_store = self._shop, self._shop.u32, self._transfer.is_store
        with shop.function(u32, u32) as (read, index):
            access = Instruction("OpLoad", [self._at(index), "NonPrivatePointer"])
            if not is_store:
                watch(shop, access, self._transfer.instruction)
            shop.do("OpReturnValue", shop.word(shop.emit("OpLoad", self._scalar, *access.args)))
        with shop.function(shop.void, u32, u32) as (write, index, bits):
            value = shop.from_word(bits, self._scalar)
            access = Instruction("OpStore", [self._at(index), value, "NonPrivatePointer"])
            watch(shop, access, self._transfer.instruction)
            shop.code.append(access)
        return {"read": read, "write": write}

    def _at(self, index: str) -> str:
        shop, inner = self._shop, list[str]()
        for length in reversed(self._lengths):
            inner.insert(0, shop.emit("OpUMod", shop.u32, index, shop.constant(length)))
            index = shop.emit("OpUDiv", shop.u32, index, shop.constant(length))
        outer = [
            shop.emit("OpLoad", shop.u32, id) if shop.module[id].op == "OpVariable" else id
            for id in self._outer
        ]
        pointer = shop.type("Pointer", "Workgroup", self._scalar)
        return shop.emit("OpAccessChain", pointer, self._root, *outer, *inner)
