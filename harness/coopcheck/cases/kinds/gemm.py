"""C = alpha * A * B + beta * C, dense: in plain shaders, with KHR, or with NV2 tensor loads."""

import dataclasses
from typing import ClassVar

import numpy as np
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import ParameterError
from coopcheck.cases.dense import rules
from coopcheck.cases.dense.arrange import STORAGE_KEYS, Arranger, OperandKeys
from coopcheck.cases.dense.follow_ups import Operands, chained, with_packed_comparison
from coopcheck.cases.dense.index_function import probe_plan
from coopcheck.cases.dense.kernels import NV2_TILE, Kernels
from coopcheck.cases.dense.keys import GemmKeys
from coopcheck.cases.dense.problem import Problem
from coopcheck.cases.dense.values import Draw, check_file, read_file
from coopcheck.cases.jobs.interface import Interface
from coopcheck.cases.jobs.room import require_room
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.jobs import Executor, Job, Missing, Plan
from coopcheck.model.kind import (
    Kind,
    Objection,
    limit_product,
)
from coopcheck.numerics.arithmetic import Arithmetic
from coopcheck.numerics.operand import Laid, Operand

SLOW_ELEMENTS = 2**22
HEAVY_ELEMENTS = 2**25
NAMES = ("a", "b", "c")
PLACES = tuple(f"{x}_{key}" for x in NAMES for key in STORAGE_KEYS if key not in ("order", "index"))
FILES = tuple(f"{x}_{key}" for x in NAMES for key in ("index", "file"))

CHECKED_IN_PLACE = (*PLACES, *FILES, *Interface.KEYS)  # laying out is too slow for every sweep


class Gemm(GemmKeys, frozen=True, kw_only=True):
    kind: ClassVar[str] = "gemm"
    file_keys: ClassVar[tuple[str, ...]] = ("shader", *FILES)
    folder_keys: ClassVar[tuple[str, ...]] = ("include",)
    not_data: ClassVar[tuple[str, ...]] = (*Kind.not_data, *FILES, *Interface.KEYS)
    same_data: ClassVar[tuple[str, ...]] = (
        *PLACES,
        *("order", "a_order", "b_order", "c_order", "transpose_a", "transpose_b"),
        *("loop", "load", "subgroup_size", "invocations", "robust", "optimised"),
    )
    phrases: ClassVar[dict[tuple[str, object], str]] = {
        ("loop", "runtime"): "a run-time bound",
        ("loop", "specialized"): "a specialization constant",
        ("loop", "literal"): "a literal bound",
        ("loop", "unrolled"): "unrolling by two",
    }

    def __post_init__(self) -> None:
        limit_product(self.m, self.n, self.k, self.batch * (2 if self.complex else 1))
        rules.check_types(self)
        rules.check_kernel(self)
        if (
            self.batch > 1
            or self.accumulator == "bf16"
            or any(getattr(self, key) is not None for key in CHECKED_IN_PLACE)
        ):
            self._check_operands()

    def _check_operands(self) -> None:
        # The author's Python runs in a worker, so until then an index function is left out.
        operands = self._operands(indexed=False)
        for name, operand in zip(NAMES, operands, strict=True):
            if (file := getattr(self, f"{name}_file")) and not getattr(self, f"{name}_index"):
                check_file(file, operand, self._is_transposed(name))
        kernels = self._kernels(operands)
        if self.accumulator == "bf16" and kernels.needs_any_storage:
            raise ParameterError(
                "accumulator", "a bf16 accumulator takes only a plain row-major product"
            )
        if kernels.interface:
            kernels.own_job(kernels.interface, self.tile or NV2_TILE, 32, path="software")

    @property
    def _largest(self) -> int:
        shapes = filter(None, (self.a_within, self.b_within, self.c_within, (self.m, self.n)))
        return max(rows * columns for rows, columns in shapes)

    @property
    def is_heavy(self) -> bool:
        return self._largest >= HEAVY_ELEMENTS

    @property
    def is_slow(self) -> bool:
        is_large = self._largest >= SLOW_ELEMENTS
        return is_large or (self.kernel == "nv2" and max(self.tile or NV2_TILE) > max(NV2_TILE))

    def objection(self) -> Objection | None:
        reason = rules.overlapping_output(self._operands()[2])
        return Objection(*reason) if reason else None

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        require_room(device.info, *(each.size * each.unit for each in self._operands()))
        return self.plan(rng, device.info)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        def jobs(operands: Operands) -> list[Job | Missing]:
            return self._kernels(operands).jobs(device)

        a, b, c = operands = self._operands()
        if c.is_bytewise:  # nothing will run, and C cannot be laid out
            return dataclasses.replace(self._packed().plan(rng, device), jobs=jobs(operands))
        draw = Draw(rng, self._arithmetic, self.data, self.chain > 1)
        left = self._from_file(a) if self.a_file else a.settled(draw.left(a))
        right = self._from_file(b) if self.b_file else b.settled(draw.right(left, b))
        addend = self._from_file(c) if self.c_file else draw.addend(c)
        problem = Problem(Laid(a, left), Laid(b, right), Laid(c, addend), self._arithmetic)

        later = []
        for _ in range(1, self.chain):
            later.append((Laid(b, b.settled(draw.right(left, b))), Laid(c, draw.addend(c))))
        plan = chained(problem, later, jobs)
        is_pitched = any(getattr(self, key) is not None for key in PLACES)
        # An index function makes for another shader, in which a compiler may fuse other operations.
        if is_pitched and not (problem.is_exact or later or plan.excuse or any(self._index_files)):
            plan = with_packed_comparison(
                plan, problem.stored_as(*self._packed()._operands()), jobs
            )
        indexed = zip(self._index_files, operands, strict=True)
        return dataclasses.replace(plan, before=[probe_plan(f, x) for f, x in indexed if f])

    @property
    def _arithmetic(self) -> Arithmetic:
        element = COMPONENTS[self.type]
        accumulator = COMPONENTS[self.accumulator or element.widened]
        is_fp8 = element.is_float and element.dtype.itemsize == 1
        return Arithmetic(
            accumulator=accumulator,
            precision=COMPONENTS["f16"] if is_fp8 else accumulator,
            alpha=float(np.float32(self.alpha)),
            beta=1 if self.saturate else float(np.float32(self.beta)),
            saturate=self.saturate,
        )

    @property
    def _index_files(self) -> tuple[str | None, ...]:
        return self.a_index, self.b_index, self.c_index

    def _is_transposed(self, name: str) -> bool:
        return bool(getattr(self, f"transpose_{name}", False))

    def _from_file(self, operand: Operand) -> Array:
        name = operand.name.lower()
        return read_file(getattr(self, f"{name}_file"), operand, self._is_transposed(name))

    def _packed(self) -> "Gemm":
        unstated = dict.fromkeys([*PLACES, "a_file", "b_file", "c_file"])
        return replace(self, padding="none", **unstated)

    def _operands(self, indexed: bool = True) -> Operands:
        a, b, c = (self._arranger(name, indexed).operand() for name in NAMES)
        return a, b, c

    def _arranger(self, name: str, indexed: bool) -> Arranger:
        storage = OperandKeys(*(getattr(self, f"{name}_{key}") for key in STORAGE_KEYS))
        component, shape = {
            "a": (COMPONENTS[self.type], (self.m, self.k)),
            "b": (COMPONENTS[self.b_type or self.type], (self.k, self.n)),
            "c": (self._arithmetic.accumulator, (self.m, self.n)),
        }[name]
        interface = Interface.of(self, NAMES)

        def is_passed_to_kernel(key: str) -> bool:
            return not interface or interface.mentions(f"{name}_{key}", f"{name}_{key}_bytes")

        return Arranger(
            name=name,
            component=component,
            shape=shape,
            transposed=self._is_transposed(name),
            storage=replace(storage, order=storage.order or self.order),
            batches=self.batch,
            complex=self.complex,
            sizes={"m": self.m, "n": self.n, "k": self.k, "batch": self.batch},
            padding=self.padding
            if is_passed_to_kernel("pitch") or self.padding == "odd"
            else "none",
            pads_batches=is_passed_to_kernel("batch_stride") and self.padding != "none",
            guards_front=is_passed_to_kernel("offset"),
            has_wide_guard=bool(self.shader),
            loads_index_function=indexed,
        )

    def _kernels(self, operands: Operands) -> Kernels:
        keys = {field.name for field in dataclasses.fields(Kernels)} & {*self.__struct_fields__}
        a, b, c = operands
        return Kernels(
            a=a,
            b=b,
            c=c,
            arithmetic=self._arithmetic,
            index_files=self._index_files,
            interface=Interface.of(self, NAMES),
            **{key: getattr(self, key) for key in keys},
        )
