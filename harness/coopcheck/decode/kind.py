"""The user's dequantizing function as a kind of case.

Its plan has three steps, and ends at the first that fails. A few blocks come first, so that most
mistakes show quickly. Then come all the designed blocks, and last any real weights.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
from msgspec.structs import replace
from numpy.random import RandomState

from coopcheck.base.errors import SourceError
from coopcheck.decode.probing.explain import explain
from coopcheck.decode.samples import Samples, draw_samples
from coopcheck.decode.source import DecodeSource
from coopcheck.decode.weights import Weights, chunks
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.decode.wrapping import wrap
from coopcheck.engines.vulkan.session import Announce, Session, Setup, open_session
from coopcheck.model.case import Case
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.finding import Finding
from coopcheck.model.jobs import Executor, Plan
from coopcheck.model.kind import Kind
from coopcheck.model.verdict import PathName

FIRST_VALUES, MIN_FIRST_BLOCKS = 2**14, 64
# The jobs that call the function directly. The search for a faulty field calls it that way too.
_DIRECT = (PathName.SOFTWARE, PathName.INTERPRETER, f"{PathName.INTERPRETER} {PathName.SOFTWARE}")


class CallbackCase(Kind, frozen=True, kw_only=True):
    kind: ClassVar[str] = "callback"
    not_data: ClassVar[tuple[str, ...]] = (*DecodeSource.__struct_fields__, "asked_function")

    source: DecodeSource
    name: str | None = None  # which of the functions that `source` covers; by default the first
    weights: tuple[Weights, ...] = ()

    def stated(self) -> dict[str, Any]:
        """The paths are absolute. The weights are left out, since they are too many to list."""
        source = msgspec.to_builtins(self.source, enc_hook=lambda path: str(path.absolute()))
        names = {"function": self.function, "asked_function": self.source.function}
        return {"kind": self.kind, **source, **names}

    @classmethod
    def from_stated(cls, stated: dict[str, Any]) -> Self:
        name = stated.get("function")
        keys = {"source": stated | {"function": stated.get("asked_function", name)}, "name": name}
        return msgspec.convert(keys, cls, dec_hook=lambda _, text: Path(text))

    @property
    def function(self) -> str | None:
        return self.name or self.source.function

    @property
    def shader_names(self) -> tuple[str, ...]:
        return self.source.file.name, self.function or ""

    def case(self) -> Case:
        parts = self.source.format_name.lower(), self.function, self.source.variant
        return Case(f"decode/{'/'.join(filter(None, parts))}", self)

    def wrapped(self, device: Executor) -> WrappedCallback:
        assert isinstance(device, Session)  # only a session can preprocess the user's file
        for each in wrap(self.source, device)[0]:
            if self.name in (None, each.callback.name):
                return each
        raise SourceError(f"{self.source.file}: there is no function {self.name}")

    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        wrapped = self.wrapped(device)
        designed = draw_samples(wrapped.format, rng)
        diagnose = partial(_faulty_fields, wrapped, rng)

        def plan_for(samples: Samples, searched: Samples, origin: str = "") -> Plan:
            return dataclasses.replace(
                wrapped.plan(samples, is_screening=bool(origin)),
                diagnose=partial(diagnose, searched, origin),
                place_findings=_in_authors_file,
            )

        def real_weights(_: object) -> Iterator[Plan]:
            for origin, samples in chunks(wrapped.format, self.weights):
                yield plan_for(samples, samples, origin)

        # The last blocks are those with a field of all zeros or all ones.
        few = designed.last(max(MIN_FIRST_BLOCKS, FIRST_VALUES // wrapped.format.values))
        first = plan_for(few, designed)
        return dataclasses.replace(plan_for(designed, designed), before=[first], then=real_weights)


def functions_in(asked: CallbackCase, device: Executor) -> tuple[list[CallbackCase], set[Path]]:
    """Returns a case for each function that was asked for, and the files that they come from."""
    assert isinstance(device, Session)
    found, files = wrap(asked.source, device)
    return [replace(asked, name=each.callback.name) for each in found], files


def cases_in_worker(
    setup: Setup, announce: Announce, asked: CallbackCase
) -> tuple[list[Case], set[Path]]:
    functions, files = functions_in(asked, open_session(setup, announce))
    return [each.case() for each in functions], files


def _faulty_fields(
    wrapped: WrappedCallback, rng: RandomState, samples: Samples, origin: str, failed: Sequence[str]
) -> Diagnosis | None:
    if not any(job in _DIRECT for job in failed):
        return None
    found = explain(wrapped, samples, rng)
    if not found.summary:
        return None
    return replace(found, summary=f"{found.summary} Found in {origin}.") if origin else found


def _in_authors_file(finding: Finding) -> Finding:
    """What shows only in our wrapper is put where it comes from."""

    def is_ours(file: str | None) -> bool:
        return Path(file or "").match("shaders/callback/*")

    theirs = [each for each in finding.related if not is_ours(each.file)]
    if not (is_ours(finding.file) and theirs):
        return finding
    place = {"file": theirs[0].file, "line": theirs[0].line, "instruction": theirs[0].instruction}
    return replace(finding, opcode=None, related=tuple(theirs[1:]), **place)
