"""A native machine with the memory of one dispatch, on which workgroups run one after another."""

import struct
from collections.abc import Mapping
from math import prod

import numpy as np

from harness import _interpreter
from harness.base.components import Array
from harness.engines.engine import RefusalError
from harness.engines.interpreter.edits import Edit
from harness.engines.interpreter.lowering.context import PHYSICAL, VARIABLE
from harness.engines.interpreter.lowering.emitter import is_float
from harness.engines.interpreter.lowering.variables import DESCRIBED
from harness.engines.interpreter.program import lowered
from harness.model.dispatch import NULL, PUSH, Binding, Dispatch, Region
from harness.model.outcome import Written
from harness.spirv import types
from harness.spirv.module import Instruction, Module

MAX_SHARED_BYTES = 2**22
FIRST_ADDRESS = 0x7000 << 32  # ours are far from each other, and from those that drivers give
STORED = np.dtype("<i8, <u8, <f8, <i8, <u4, <u2, u1, ?")
STORED.names = "offset", "bits", "bound", "group", "site", "lane", "type", "is_atomic"

_IMAGE_ROBUSTNESS = 2  # a texel outside is never a fault


class Run:
    def __init__(
        self,
        dispatch: Dispatch,
        subgroup_size: int,
        is_unrounded: bool = False,
        layout: int = 0,
        edits: Mapping[int, Edit] | None = None,
    ) -> None:
        self.dispatch, self.subgroup_size = dispatch, subgroup_size
        self.program = program = lowered(dispatch, subgroup_size, edits)
        self.total = prod(dispatch.groups)
        self.done: dict[int, None] = {}  # the workgroups, in their order
        self.is_abandoned = False
        self.regions = dispatch.regions or tuple(Region(name="") for _ in dispatch.buffers)
        self.addresses = [
            region.address or FIRST_ADDRESS + (index << 36)
            for index, region in enumerate(self.regions)
        ]
        features = dispatch.features or ()
        robust_matrices = "cooperativeMatrixRobustBufferAccess" in features
        try:
            self.machine = _interpreter.Machine(
                program.native(is_unrounded), program.lanes, subgroup_size, layout, robust_matrices
            )
        except _interpreter.Refusal as error:
            raise self._refusal(error) from error
        self._memories = 0
        self.bindings = self._bindings()
        self.stored_to = self._add_buffers()
        self._add_objects()

    def group_id(self, number: int) -> tuple[int, int, int]:
        (width, height, _), (x, y, z) = self.dispatch.groups, self.dispatch.base_group
        return x + number % width, y + number // width % height, z + number // (width * height)

    def execute(self, group: int) -> None:
        if group in self.done or self.is_abandoned:
            return
        self.done[group] = None
        try:
            self.is_abandoned = not self.machine.run_group(group, self.group_id(group))
        except _interpreter.Refusal as error:
            raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> RefusalError:
        return RefusalError(f"{self.dispatch.source}: the interpreter gave up: {error}")

    def contents(self, buffer: int) -> bytes:
        given = self.dispatch.buffers[buffer]
        if buffer not in self.stored_to:
            return given
        made = bytearray(self.machine.contents(buffer))
        for at, address in self._addresses_in(buffer):
            if made[at : at + 8] == address:
                made[at : at + 8] = given[at : at + 8]
        return bytes(made)

    def stored(self, buffer: int, by_last_group: bool = False) -> Array:
        return np.frombuffer(self.machine.stored(buffer, by_last_group), STORED)

    def written(self, buffer: int) -> list[Written]:
        stored, made = self.stored(buffer), []
        for type in np.flatnonzero(np.bincount(stored["type"])):
            own = stored[stored["type"] == type]
            bounds = own["bound"].copy()
            bounds[own["is_atomic"] & (len(self.done) < self.total)] = np.inf
            if self.machine.is_unsettled(buffer):
                bounds[:] = np.inf
            values = own["bits"].copy().view(np.float64 if is_float(int(type)) else np.uint64)
            places = (own[name].astype(np.int64) for name in ("group", "lane", "site"))
            name = _interpreter.TYPES[type]
            made.append(Written(name, own["offset"].copy(), values, bounds, *places))
        return made

    def _bindings(self) -> dict[int, Binding]:
        """By object."""
        module, given = self.program.module, self.dispatch.descriptors
        by_key = {(each.set, each.binding, each.element): each for each in given}
        found = {}
        for object, (id, element) in enumerate(self.program.facts.objects):
            if id and module[id].args[0] in DESCRIBED:
                numbers = (module.number(id, name) or 0 for name in ("DescriptorSet", "Binding"))
                set, binding = numbers
                if each := by_key.get((set, binding, element)):
                    found[object] = each
        return found

    def _addresses_in(self, holder: int) -> list[tuple[int, bytes]]:
        pointers = (each for each in self.dispatch.all_pointers if each.holder == holder)
        return [(p.at, struct.pack("<Q", self.addresses[p.target] + p.offset)) for p in pointers]

    def _with_addresses(self, holder: int, contents: bytes) -> bytes:
        if not (addresses := self._addresses_in(holder)):
            return contents
        made = bytearray(contents)
        for at, address in addresses:
            made[at : at + 8] = address
        return bytes(made)

    def _add_buffers(self) -> set[int]:
        """Only where the shader might store are accesses remembered. Returns those buffers."""
        dispatch, stores = self.dispatch, self.program.facts.stores
        ranges: list[list[tuple[int, int, int]]] = [[] for _ in dispatch.buffers]
        for object, each in self.bindings.items():
            size = min(stores.get(object, 16), stores.get(VARIABLE, 16))
            if size < 16 and each.buffer != NULL:
                end = each.offset + dispatch.size_of(each)
                ranges[each.buffer].append((each.offset, end, size | each.offset))
        for index, (contents, region) in enumerate(
            zip(dispatch.buffers, self.regions, strict=True)
        ):
            if PHYSICAL in stores:
                ranges[index].append((0, len(contents), stores[PHYSICAL]))
            starts, ends, sizes = zip(*ranges[index] or [(0, 0, 4)], strict=True)
            self.machine.add_memory(
                self._with_addresses(index, contents),
                len(contents),
                self.addresses[index],
                (region.start, len(contents) if region.end is None else region.end),
                (min(starts), max(ends)),
                min(map(_trailing_zeros, sizes)),
                region.is_input,
                False,
                0,
            )
        self._memories = len(ranges)
        return {index for index, own in enumerate(ranges) if own}

    def _add_constant(self, contents: bytes) -> tuple[int, int]:
        size = len(contents)
        self.machine.add_memory(contents, size, 0, (0, size), (0, 0), 2, False, False, 0)
        self._memories += 1
        return self._memories - 1, size

    def _add_shared(self, objects: list[int]) -> tuple[int, int]:
        module, facts = self.program.module, self.program.facts
        variables = [module[facts.objects[object][0]] for object in objects]
        pointees = [types.pointee(module, each.result) for each in variables]
        size = max(types.size_of(module, each) for each in pointees)
        if size > MAX_SHARED_BYTES:
            raise self._refusal(ValueError(f"a shared variable has {size:,} bytes"))
        sizes = [size for each in pointees for size in types.scalar_sizes(module, each)]
        sizes += [facts.stores.get(object, 8) for object in (*objects, VARIABLE)]
        aliases = _shared_blocks(module) if variables[0] in _shared_blocks(module) else variables
        origin = 0 if any(each.args[1:] for each in aliases) else variables[0].number
        whole, bits = (0, size), min(map(_trailing_zeros, sizes))
        self.machine.add_memory(b"", size, 0, whole, whole, bits, False, True, origin)
        self._memories += 1
        return self._memories - 1, size

    def _add_objects(self) -> None:
        dispatch, module, objects = self.dispatch, self.program.module, self.program.facts.objects
        classes = {at: module[id].args[0] for at, (id, _) in enumerate(objects) if id}
        shared = [object for object, name in classes.items() if name == "Workgroup"]
        aliased = {each.result for each in _shared_blocks(module)}
        blocks = [object for object in shared if objects[object][0] in aliased]
        homes = dict.fromkeys(blocks, self._add_shared(blocks)) if blocks else {}
        homes |= {object: self._add_shared([object]) for object in shared if object not in blocks}
        homes[0] = self._add_constant(struct.pack("<4I", *dispatch.groups, self.subgroup_size))
        push = self._add_constant(self._with_addresses(PUSH, dispatch.push_bytes))
        homes |= {object: push for object, name in classes.items() if name == "PushConstant"}
        for object in range(len(objects)):
            if each := self.bindings.get(object):
                is_lenient = each.image or each.buffer == NULL
                robustness = _IMAGE_ROBUSTNESS if is_lenient else dispatch.robustness
                place = each.buffer, each.offset, dispatch.size_of(each)
                self.machine.add_object(*place, robustness, each.kind == "uniform")
            else:
                memory, size = homes.get(object, (NULL, 0))
                self.machine.add_object(memory, 0, size, 0, False)


def _shared_blocks(module: Module) -> list[Instruction]:
    """They all lie at the same place."""
    variables = (each for each in module.declarations if each.op == "OpVariable")
    return [
        each
        for each in variables
        if each.args[0] == "Workgroup"
        and module.decoration(types.pointee(module, each.result), "Block") is not None
    ]


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1
