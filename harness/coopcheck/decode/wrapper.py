"""Puts the user's decode callback inside a shader of ours, so that it can be dispatched.

A callback decodes one value of one block, and cannot run alone. Our wrapper shader includes the
user's file and calls the callback for each value of a buffer of blocks. The callback is also given
to a real tensor load, on the device if that has such loads, and otherwise in the interpreter.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.cases.jobs.load_jobs import glsl_use
from coopcheck.cases.jobs.newer_extensions import compiles
from coopcheck.checking.preparation import dispatch_of
from coopcheck.decode import pointee
from coopcheck.decode.own_buffers import beyond_decode, bindings_for, bound_buffers
from coopcheck.decode.samples import Samples
from coopcheck.decode.signature import Callback
from coopcheck.decode.source import DecodeSource
from coopcheck.engines.interpreter.engine import Interpreter
from coopcheck.engines.vulkan.engine import Vulkan
from coopcheck.model import capabilities
from coopcheck.model.buffers import Input, Output, Placement, round_up
from coopcheck.model.capabilities import Use
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Executor, Job, Missing, Plan, Shader, groups_over
from coopcheck.model.verdict import PathName
from coopcheck.numerics.addressing.storage import Storage
from coopcheck.numerics.formats import Format
from coopcheck.spirv import reader
from coopcheck.spirv.module import Module

TILE, CHUNK = 32, 512  # as in shaders/callback/check.comp
INVOCATIONS = 128
BLOCKS_PER_ROW = 8
SPARE_BINDING = 999
VECTOR_EXTENSION = "GL_NV_cooperative_matrix_decode_vector"


@dataclass(frozen=True)
class WrappedCallback:
    source: DecodeSource
    format: Format
    callback: Callback
    device: Executor

    @cached_property
    def width(self) -> int:
        """Blocks in a row of the matrix, which has to be whole tiles."""
        return round_up(BLOCKS_PER_ROW, self._whole)

    @property
    def _whole(self) -> int:
        return math.lcm(TILE, self.format.values) // self.format.values

    @property
    def is_given_coordinates(self) -> bool:
        """Whether it is a tensor load's callback, and not a plain function or a whole shader."""
        return not self.callback.call and self.callback.name != "main"

    @cached_property
    def size_fault(self) -> str | None:
        if not self.callback.pointer:
            return None
        size = pointee.block_size(self._module, self.callback.pointer)
        if size == (due := self.format.block.itemsize):
            return None
        stepper = "an array" if self.callback.call else "a tensor load"
        has = "no fixed size" if size is None else f"{size} bytes"
        return (
            f"{self.callback.pointer} has {has}, and a {self.format.name} block has {due}; "
            f"{stepper} steps through memory by the former."
        )

    @cached_property
    def broken_rule(self) -> Finding | None:
        """An error that the declarations show, after which the callback must not be run."""
        file = str(self.source.file)
        alignment, size = self.callback.alignment or 1, self.format.block.itemsize
        # An odd size means a block of single bytes, and those load from any address.
        if size % alignment and not (alignment == 2 and size % 2):
            text = (
                f"{self.callback.pointer} promises an alignment of {alignment}, but blocks lie "
                f"{size} bytes apart; set buffer_reference_align = {size & -size}"
            )
            return Finding(rule="misaligned", message=text, file=file)
        if self.is_given_coordinates and pointee.has_subgroup_operations(self._module):
            text = "a decode callback must not use subgroup operations"
            return Finding(rule="tangled-callback", message=text, file=file)
        return None

    def plan(self, samples: Samples, is_screening: bool = False) -> Plan:
        """The samples as a matrix. They repeat to fill its last tile, where they are ignored."""
        count = len(samples.blocks)
        width = min(self.width, round_up(-(-count // TILE), self._whole))
        blocks = self._as_matrix(samples.blocks, width)
        storage = Storage(
            len(blocks), width * self.format.values, self.format.values, self.source.order, 0
        )
        a = Input(blocks, Placement.guarded(blocks.shape, storage.block_steps, 1))
        shape = (storage.m, storage.k)
        result = Placement.matrix(*shape, "aligned")
        output = Output(
            COMPONENTS[self.callback.component],
            result,
            np.resize(samples.expected, shape),
            np.resize(samples.tolerance, shape),
            ignored=(np.arange(math.prod(shape)) >= count * self.format.values).reshape(shape),
            flushable=np.resize(samples.flushable(self.format), shape),
        )
        push = (
            *shape,
            a.placement.offset,
            *storage.block_steps,
            result.offset,
            result.pitch,
            0,
            0,
            0,
        )
        plan = Plan([a], output, [], storage.origin, k_tile=round_up(self.format.values, TILE))
        if self.broken_rule:
            return dataclasses.replace(plan, findings=[self.broken_rule])
        jobs = [self._software(push), *self._tensor_loads(push, is_screening)]
        findings = []
        if self.size_fault:
            file = str(self.source.file)
            findings.append(Finding(rule="block-type", message=self.size_fault, file=file))
        return dataclasses.replace(plan, jobs=jobs, findings=findings, is_screening=is_screening)

    def decode_in_place(self, blocks: Array) -> Array:
        """The software path's (block, value), with the blocks laid out as `plan` lays them."""
        plan = self.plan(Samples.unjudged(self.format, blocks), is_screening=True)
        job = plan.jobs[0]
        assert isinstance(job, Job)
        return self._run(job, plan)[: len(blocks)]

    def decode_apart(self, triples: Array, position: tuple[int, int]) -> Array:
        """Decodes the middle of each (before, block, after) as if it lay at (row, block)."""
        rows = np.resize(triples, (round_up(len(triples), TILE), 3))
        a = Input(rows, Placement.guarded(rows.shape, (3, 1), 1))
        shape = (len(rows), self.format.values)
        result = Placement.matrix(*shape, "aligned")
        pinned = (0, 0, 0) if self.source.needs_true_positions else (1, *position)
        push = (*shape, a.placement.offset + 1, 3, 1, result.offset, result.pitch, *pinned)
        output = Output(COMPONENTS[self.callback.component], result, np.empty(0))
        plan = Plan([a], output, [], lambda row, column: {})
        return self._run(self._software(push), plan)[: len(triples)]

    def _run(self, job: Job, plan: Plan) -> Array:
        is_interpreted = self.device.info.is_interpreted
        engine = Interpreter(workgroups="all") if is_interpreted else Vulkan(self.device)
        buffer = engine.run(dispatch_of(job, plan.buffers(), self.device)).joined()
        with np.errstate(invalid="ignore"):
            return plan.output.read(buffer).astype(np.float32).reshape(-1, self.format.values)

    @staticmethod
    def _as_matrix(blocks: Array, width: int) -> Array:
        return np.resize(blocks, (round_up(-(-len(blocks) // width), TILE), width))

    @cached_property
    def _module(self) -> Module:
        return reader.load(self.device.compile(self._shader()), str(self.source.file))

    @cached_property
    def _blocks_binding(self) -> int:
        """The binding at which a function that takes a block's number expects the blocks."""
        if self.callback.pointer or self.source.frame:
            return 0
        shader = self._shader(RESULT_BINDING=SPARE_BINDING)
        module = reader.load(self.device.compile(shader), str(self.source.file))
        own = {at: ids for at, ids in bound_buffers(module).items() if at != (0, SPARE_BINDING)}
        if len(own) != 1 or min(own)[0]:
            cause = f"{self.callback.name} must read one buffer of set 0, which gets the blocks"
            raise beyond_decode(self.source.file, cause)
        return min(own)[1]

    def _shader(self, **extra: object) -> Shader:
        if self.source.order == "k-major":
            extra["K_MAJOR"] = 1
        plain = {"CALL": self.callback.call, "BY_VALUE": self.callback.by_value}
        given = plain | {"POINTER": self.callback.pointer}
        return self.source.shader(
            FUNCTION=self.callback.name,
            **{name: value for name, value in given.items() if value},
            RETURN=self.callback.returns,
            ELEMENT=COMPONENTS[self.callback.component].glsl,
            LANES=self.callback.lanes,
            VALUES=self.format.values,
            BYTES=self.format.block.itemsize,
            **extra,
        )

    def _software(self, push: tuple[int, ...]) -> Job:
        if not (at := self._blocks_binding):
            return self._job(PathName.SOFTWARE, self._shader(), push, INVOCATIONS)
        job = self._job(PathName.SOFTWARE, self._shader(RESULT_BINDING=0), push, INVOCATIONS)
        return replace(job, bindings=bindings_for(at, 0), addresses=(at,))

    def _tensor_loads(self, push: tuple[int, ...], is_screening: bool) -> list[Job | Missing]:
        """If the device has no tensor loads, the interpreter runs one instead."""
        callback, info = self.callback, self.device.info
        is_vector = callback.lanes > 1
        path = PathName.VECTOR_DECODE if is_vector else PathName.HARDWARE
        if callback.call:
            return []
        if reason := self._against_tensor_loads():
            return [Missing(path, reason)]
        use: Use = "a" if callback.component == "f16" else "accumulator"
        scalar = {"SCALAR": callback.scalar} if is_vector else {}
        shader = self._shader(HARDWARE=1, USE=glsl_use(use), **scalar)
        loads = capabilities.VECTOR_DECODE if is_vector else capabilities.BLOCK_LOADS
        reason = info.lacks(*loads, *capabilities.WORKGROUP_SCOPE)
        sizes = info.workgroup_sizes(callback.component, (TILE, TILE), use, "workgroup")
        if sizes and not reason:
            size = min(sizes, key=lambda size: abs(size - INVOCATIONS))
            return [self._job(path, shader, push, size)]
        reason = reason or f"no {TILE}x{TILE} matrix is advertised at workgroup scope"
        if is_screening:
            return [Missing(path, reason)]
        stand_in = replace(
            self._job(PathName.INTERPRETER, shader, push, INVOCATIONS), variant="tensor load"
        )
        return [Missing(path, reason), stand_in]

    def _against_tensor_loads(self) -> str | None:
        if self.size_fault:
            return "the callback's block type has the wrong size"
        if self.callback.lanes == 1:
            return None
        if not self.callback.scalar:
            return "the file has no scalar function of the same types"
        if self.source.order == "k-major":
            return "a vector function is only called along the last axis"
        if not compiles(self.device, VECTOR_EXTENSION):
            return f"this glslang lacks {VECTOR_EXTENSION}"
        return None

    def _job(self, path: PathName, shader: Shader, push: tuple[int, ...], invocations: int) -> Job:
        return Job(
            path=path,
            shader=shader,
            push=push,
            groups=groups_over(push[0], push[1], (TILE, CHUNK)),
            tile=(TILE, CHUNK),
            constants=(invocations,),
            addresses=(0,),
            includes_users_code=True,
            full_subgroups=path in (PathName.HARDWARE, PathName.VECTOR_DECODE),
        )
