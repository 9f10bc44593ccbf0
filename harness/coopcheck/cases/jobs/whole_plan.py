"""The plan of a dispatch that is given whole: by a case of the kind `shader`, or by a capture."""

from collections.abc import Sequence

from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS
from coopcheck.model.buffers import Given, Output, Placement, Source
from coopcheck.model.dispatch import Dispatch
from coopcheck.model.jobs import Job, Plan, Recording, Shader
from coopcheck.model.meaning import Meaning
from coopcheck.model.verdict import PathName

TILE = (16, 16)  # for counting mismatches; what a workgroup writes is not known


def plan_around(
    dispatch: Dispatch,
    recording: Recording | None = None,
    *,
    sources: Sequence[Source] = (),
    outputs: Sequence[Output] = (),
    shader: Shader | None = None,
    subgroup_size: int = 0,
    meaning: Meaning | None = None,
) -> Plan:
    """`sources` give the dispatch's buffers with any padding."""
    job = Job(
        path=PathName.HARDWARE,
        shader=shader or Shader(dispatch.source, authored=True),
        push=(),
        groups=dispatch.groups,
        tile=TILE,
        subgroup_size=subgroup_size or dispatch.subgroup_size,
        whole_dispatch=replace(dispatch, buffers=()),
    )
    first, *further = outputs or [_untyped(dispatch, index) for index in dispatch.returned]
    return Plan(
        sources or list(map(Given, dispatch.buffers)),
        first,
        [job],
        lambda row, column: {},
        further_outputs=further,
        recording=recording,
        meaning=meaning,
    )


def _untyped(dispatch: Dispatch, index: int) -> Output:
    data = dispatch.buffers[index]
    return Output.unreferenced(
        COMPONENTS["u8"],
        Placement((1, len(data)), (len(data), 1), 0, len(data)),
        initial=data,
        name=dispatch.regions[index].name if dispatch.regions else f"buffer {index}",
        buffer=index,
        is_typed=False,
    )
