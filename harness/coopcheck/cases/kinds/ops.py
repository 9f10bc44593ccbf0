"""NV2's operations on a matrix: reductions, per-element functions, conversions and transpose."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, structs
from numpy.random import RandomState

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.base.errors import require
from coopcheck.cases.jobs.load_jobs import SOFTWARE_TILE, glsl_use
from coopcheck.cases.jobs.newer_extensions import through_maintenance1
from coopcheck.cases.jobs.under_test import under_test
from coopcheck.model import capabilities
from coopcheck.model.buffers import Input, Output, Placement
from coopcheck.model.capabilities import DeviceInfo, Scope, Use
from coopcheck.model.jobs import Executor, Job, Missing, Plan, Shader, groups_over
from coopcheck.model.kind import Kind
from coopcheck.model.verdict import PathName
from coopcheck.numerics.ops_model import SCALAR, OpsModel

Type = Literal["f16", "f32", "s8", "u8", "s32", "u32"]
Over = Literal["row", "column", "all", "2x2"]
Size = Annotated[int, Meta(ge=8, le=128, multiple_of=8)]
MASKS = {"row": 1, "column": 2, "all": 3, "2x2": 4}
FEATURES = {
    "reduce": "cooperativeMatrixReductions",
    "per-element": "cooperativeMatrixPerElementOperations",
    "convert": "cooperativeMatrixConversions",
    "transpose": "cooperativeMatrixConversions",
}


class Ops(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "ops"

    operation: Literal["reduce", "per-element", "convert", "transpose"]
    matrix: tuple[Size, Size]
    type: Type = "f32"
    result_type: Type | None = None
    use: Use = "accumulator"  # of the result, which for a per-element function is the source's too
    scope: Scope = "subgroup"
    over: Over = "row"
    combine: Literal["sum", "max", "min"] = "sum"
    result: tuple[Size, Size] | None = None  # of a reduction, which fills it with copies
    count: Annotated[int, Meta(ge=1, le=256)] = 3
    robust: bool = False
    optimised: bool = False

    def __post_init__(self) -> None:
        is_reduction, (rows, columns) = self.operation == "reduce", self.matrix
        kept = {"row": [0], "column": [1], "all": [], "2x2": [0, 1]}[self.over]
        due = (rows // 2, columns // 2) if self.over == "2x2" else self.matrix
        if is_reduction:
            require(COMPONENTS[self.type].is_float, "type", "a reduction takes floats")
            require(self.use == "accumulator", "use", "a reduction takes accumulators")
        if self.result:
            require(is_reduction, "result", "is for reductions")
            fits = all(self.result[axis] == due[axis] for axis in kept)
            require(fits, "result", "may differ from `matrix` only along what is reduced")
        require((self.operation, self.use) != ("transpose", "a"), "use", "a transpose gives a b")
        require(
            not self.result_type or self.operation == "convert", "result_type", "is for convert"
        )
        require(
            self.parameters == "runtime", "parameters", "an ops case always compiles its sizes in"
        )

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        return through_maintenance1(partial(self.plan, rng), device, PathName.HARDWARE)

    def plan(self, rng: RandomState, device: DeviceInfo) -> Plan:
        x, y = self._model.draw(rng), self._model.draw(rng)
        source = Placement.matrix(self.count * self.matrix[0], self.matrix[1], "aligned")
        rows, columns = self._model.result_shape
        target = Placement.matrix(self.count * rows, columns, "aligned")
        component = COMPONENTS[self.result_type or self.type]

        def stacked(values: Array) -> Array:
            return values.astype(component.dtype).reshape(-1, columns)

        output = Output(component, target, stacked(self._model.apply(x, y)))

        def suspects() -> Iterator[tuple[str, Output]]:
            for text, values in self._model.mistaken(x, y):
                if values.shape == (self.count, rows, columns):
                    yield text, replace(output, expected=stacked(values))

        inputs = [
            Input(each.astype(COMPONENTS[self.type].dtype).reshape(source.shape), source)
            for each in (x, y)
        ]
        push = (
            *self.matrix,
            rows,
            columns,
            source.offset,
            source.pitch,
            target.offset,
            target.pitch,
            SCALAR,
        )
        return Plan(
            inputs,
            output,
            list(self._jobs(device, push)),
            lambda row, column: {"matrix": row // rows, "its row": row % rows},
            suspects=suspects,
        )

    @property
    def _model(self) -> OpsModel:
        keys = {field.name: getattr(self, field.name) for field in fields(OpsModel)}
        keys["result_type"] = self.result_type or self.type
        return OpsModel(**keys)

    def _jobs(self, device: DeviceInfo, push: tuple[int, ...]) -> Iterator[Job | Missing]:
        shape, result_type = self._model.result_shape, self.result_type or self.type
        use: Use = "b" if self.operation == "transpose" else self.use
        source_use = use if self.operation == "per-element" else "accumulator"
        is_reduction = self.operation == "reduce"
        defines: dict[str, object] = {
            "ELEMENT": COMPONENTS[self.type].glsl,
            "RESULT": COMPONENTS[result_type].glsl,
            self.operation.upper().replace("-", "_"): MASKS[self.over] if is_reduction else True,
            "COMBINE": is_reduction and self.combine,
        }
        groups = groups_over(*shape, SOFTWARE_TILE, self.count)
        shader = Shader.of("ops/software.comp", defines)
        yield Job(
            path=PathName.SOFTWARE, shader=shader, push=push, groups=groups, tile=SOFTWARE_TILE
        )

        scoped = capabilities.WORKGROUP_SCOPE if self.scope == "workgroup" else ()
        if reason := device.lacks(*capabilities.KHR, FEATURES[self.operation], *scoped):
            yield Missing(PathName.HARDWARE, reason)
            return
        sizes = set(device.workgroup_sizes(self.type, self.matrix, source_use, self.scope))
        sizes &= set(device.workgroup_sizes(result_type, shape, use, self.scope))
        if not sizes:
            yield Missing(
                PathName.HARDWARE, f"these matrix types are not advertised at {self.scope} scope"
            )
            return
        defines |= dict(
            zip(("ROWS", "COLUMNS", "RESULT_ROWS", "RESULT_COLUMNS"), push, strict=False)
        )
        defines |= {
            "SOURCE_USE": glsl_use(source_use),
            "USE": glsl_use(use),
            "SCOPE": f"gl_Scope{self.scope.title()}",
        }
        shader = under_test(self.shader, "ops/hardware.comp", defines)
        yield Job(
            path=PathName.HARDWARE,
            shader=structs.replace(shader, optimised=self.optimised),
            push=push,
            groups=(1, 1, self.count),
            tile=shape,
            constants=(max(sizes),),
            full_subgroups=True,
            robust=self.robust,
        )
