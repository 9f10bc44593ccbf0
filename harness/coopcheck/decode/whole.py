"""A whole shader that turns a buffer of blocks into a buffer of values, in a callback's place."""

import dataclasses
import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.cases.bindings.push import push_of
from coopcheck.checking.preparation import dispatch_of
from coopcheck.decode.own_buffers import beyond_decode, bindings_for, bound_buffers, entry_of
from coopcheck.decode.samples import VALUES, Samples, ordinary_blocks
from coopcheck.decode.signature import Callback
from coopcheck.decode.source import DecodeSource
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.model.buffers import GUARD_UNIT, Input, Output, Placement, round_up
from coopcheck.model.jobs import Executor, Job, Plan, Shader
from coopcheck.model.verdict import PathName
from coopcheck.numerics.addressing.storage import Storage
from coopcheck.numerics.formats import Format
from coopcheck.spirv import reader
from coopcheck.spirv.interface import push_variable
from coopcheck.spirv.module import Module
from coopcheck.spirv.specialize import workgroup_size
from coopcheck.spirv.types import ARRAYS, chain, pointee, scalar_name

# What a push constant must be, by its name. The blocks lie in one row, from each buffer's start.
_MEANINGS = {
    "0": r".*(offset|first|start|base).*",
    "1": r"m|(n|num)?rows",
    "blocks": r"nb|(n|num|total)?blocks|blockcount",
    "values": r"[nk]|nel?|count|size|total|len(gth)?|.*(stride|cols|columns|elem|values).*",
}
# A CPU driver takes minutes over a long loop that it is position to unroll.
_ROLLED = (("unroll", "dont_unroll"),)


def wrap_shader(source: DecodeSource, format: Format, device: Executor) -> "WrappedShader":
    shader = source.whole_shader(() if device.info.is_gpu else _ROLLED)
    module = reader.load(device.compile(shader), str(source.file))
    stores = (each for each in module.code(entry_of(module)) if "Store" in each.op)
    stored = {chain(module, each.args[0])[0] for each in stores}
    buffers = bound_buffers(module)
    written = [at for at, ids in buffers.items() if stored.intersection(ids)]
    read = [at for at in buffers if at not in written]
    if len(read) != 1 or len(written) != 1 or read[0][0] or written[0][0]:
        cause = "a dequantizing shader reads one buffer of set 0 and writes another"
        raise beyond_decode(source.file, f"{cause}; this reads {len(read)}, writes {len(written)}")
    component = _innermost(module, pointee(module, buffers[written[0]][0]))
    if component not in ("f16", "f32"):
        raise beyond_decode(source.file, f"it writes {component}, not f16 or f32")
    main = Callback("main", "void", component, 1, "", None)
    return WrappedShader(source, format, main, device, shader, module, read[0][1], written[0][1])


@dataclass(frozen=True)
class WrappedShader(WrappedCallback):
    shader: Shader
    module: Module
    blocks_at: int
    values_at: int

    @cached_property
    def per_group(self) -> int:
        """The values that a workgroup writes. Only the host knows that, so one is run alone."""
        count = round_up(VALUES, self.format.values) // self.format.values
        blocks = ordinary_blocks(self.format, RandomState(0), count)
        plan = self._plan(Samples.unjudged(self.format, blocks), count)
        dispatch = dispatch_of(
            self._job_over(count, count * self.format.values), plan.buffers(), self.device
        )
        stores = Interpreter(workgroups=[0]).run(dispatch).written.get(self.values_at, ())
        if not stores:
            return math.prod(workgroup_size(self.module, entry_of(self.module)))
        last = max(int(each.offsets[-1]) for each in stores)
        # A fault may leave the last few unwritten.
        reach = last // plan.output.component.dtype.itemsize + 1
        if reach > self.format.values:
            return round_up(reach, self.format.values)
        return min(self.format.values, 1 << (reach - 1).bit_length())

    def plan(self, samples: Samples, is_screening: bool = False) -> Plan:
        """The samples repeat to fill the last workgroup, since the shader may not mind its end."""
        unit = math.lcm(self.per_group, self.width * self.format.values) // self.format.values
        count = round_up(len(samples.blocks), unit)
        job = replace(self._job_over(count, self.per_group), includes_users_code=True)
        return dataclasses.replace(self._plan(samples, count, job), is_screening=is_screening)

    def decode_apart(self, triples: Array, position: tuple[int, int]) -> Array:
        return self.decode_in_place(triples.ravel())[1::3]

    def _plan(self, samples: Samples, count: int, *jobs: Job) -> Plan:
        blocks, values = np.resize(samples.blocks, count), self.format.values
        shape, size = (len(blocks), values), len(blocks) * values
        a = Input(blocks, Placement(blocks.shape, (1,), 0, round_up(len(blocks), 4) + GUARD_UNIT))
        output = Output(
            COMPONENTS[self.callback.component],
            Placement(shape, (values, 1), 0, round_up(size, 2) + GUARD_UNIT * values),
            np.resize(samples.expected, shape),
            np.resize(samples.tolerance, shape),
            ignored=(np.arange(size) >= samples.expected.size).reshape(shape),
            flushable=np.resize(samples.flushable(self.format), shape),
        )
        return Plan([a], output, jobs, Storage(len(blocks), values, values, "row-major", 0).origin)

    def _job_over(self, blocks: int, per_group: int) -> Job:
        values = blocks * self.format.values
        sizes = {"blocks": blocks, "values": values}
        return Job(
            path=PathName.SOFTWARE,
            shader=replace(self.shader, authored=False),  # we choose how it is called
            push=push_of(self.module, entry_of(self.module), self._push, {**sizes}, ()).words,
            groups=(-(-values // per_group), 1, 1),
            tile=(max(1, per_group // self.format.values), min(per_group, self.format.values)),
            bindings=bindings_for(self.blocks_at, self.values_at),
        )

    @cached_property
    def _push(self) -> list[str]:
        if not (variable := push_variable(self.module, entry_of(self.module))):
            return []
        block = pointee(self.module, variable)
        found = []
        for index in range(len(self.module[block].args)):
            name = self.module.member_names.get((block, index), str(index))
            plain = name.lower().replace("_", "")
            meanings = [key for key, spelt in _MEANINGS.items() if re.fullmatch(spelt, plain)]
            if not meanings:
                cause = f"cannot tell from its name what the push constant {name} should be"
                raise beyond_decode(self.source.file, cause)
            found.append(meanings[0])
        return found


def _innermost(module: Module, type: str) -> str:
    while module[type].op in (*ARRAYS, "OpTypeStruct", "OpTypeVector"):
        type = module[type].args[0]
    return scalar_name(module, type)
