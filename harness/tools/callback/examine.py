"""Takes one callback from its source to a verdict, on one device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msgspec.structs import replace
from numpy.random import RandomState

from harness.base.errors import SourceError
from harness.base.verdict import PathName, Verdict
from harness.check.blame import Diagnosis
from harness.check.flow import check_plan
from harness.check.result import Result
from harness.engines.vulkan.session import Announce, Session, Setup, open_session
from harness.spirv.compiler import read_source
from harness.tools.callback import llama_cpp
from harness.tools.callback.probing.explain import explain
from harness.tools.callback.rig import Rig
from harness.tools.callback.samples import Samples, draw_samples
from harness.tools.callback.signature import (
    Callback,
    find_callbacks,
    has_main,
    included_files,
    refuse_main,
)
from harness.tools.callback.subject import Subject
from harness.tools.callback.weights import Weights, chunks
from harness.tools.callback.whole import mount_whole


@dataclass(frozen=True)
class Request:
    subject: Subject
    seed: int
    weights: Sequence[Weights] = ()
    subnormals: bool = True


@dataclass(frozen=True)
class Examined:
    results: list[Result]  # of the callback, and of its vector form if it has one
    files: set[Path]  # all that it was compiled from


def examine_in_worker(setup: Setup, announce: Announce, request: Request) -> Examined:
    rigs, files = mount(request.subject, open_session(setup, announce))
    return Examined([examine(rig, request) for rig in rigs], files)


def mount(asked: Subject, session: Session) -> tuple[list[Rig], set[Path]]:
    """A rig for the callback and one for its vector form, and the files that they come from."""
    if asked.whole_shader().is_binary:
        return [mount_whole(asked, asked.load_format(), session)], {asked.file}
    text = session.compiler.preprocess(asked.shader())
    if (
        has_main(text)
        and asked.function in (None, "main")
        and "#version" in read_source(asked.file)
    ):
        return [mount_whole(asked, asked.load_format(), session)], included_files(text)
    subject = llama_cpp.with_table_setup(asked, text)
    format = subject.load_format()
    rigs = [Rig(subject, format, each, session) for each in _callbacks(subject, text, session)]
    return rigs, included_files(text)


def blank_result(subject: Subject, function: str | None) -> Result:
    name = "/".join(filter(None, (subject.format_name.lower(), function, subject.variant)))
    stated = replace(subject, function=function).stated()
    return Result(id=f"decode/{name}", verdict=Verdict.SKIP, expect=None, case=stated)


def examine(rig: Rig, request: Request) -> Result:
    blank = blank_result(request.subject, rig.callback.name)
    if rig.broken_rule:
        return replace(blank, verdict=Verdict.INVALID, diagnosis=Diagnosis(rig.broken_rule))

    elements = 0
    for source, samples in _all_samples(rig, request):
        result = check_plan(blank, rig.plan(samples), rig.device)
        result = replace(result, elements=(elements := elements + result.elements))
        if fails_in_software(result) and result.verdict != Verdict.FLAKY:
            found = explain(rig, samples, RandomState(request.seed))
            remarks = (found.summary, rig.size_fault, source and f"Found in {source}.")
            found = replace(found, summary=" ".join(filter(None, remarks)))
            return replace(result, verdict=Verdict.SHADER_FAULT, diagnosis=found)
        if result.verdict not in (Verdict.PASS, Verdict.SOFTWARE_ONLY):
            return result
    if rig.size_fault:
        return replace(result, verdict=Verdict.SHADER_FAULT, diagnosis=Diagnosis(rig.size_fault))
    return result


def fails_in_software(result: Result) -> bool:
    return any(found.job == PathName.SOFTWARE for found in result.disagreements)


def _all_samples(rig: Rig, request: Request) -> Iterator[tuple[str, Samples]]:
    designed = draw_samples(rig.format, RandomState(request.seed), request.subnormals)
    return chain([("", designed)], chunks(rig.format, request.weights, request.subnormals))


def _callbacks(subject: Subject, text: str, session: Session) -> list[Callback]:
    refuse_main(text)
    if subject.frame:
        return llama_cpp.plain_functions(subject, text)
    try:
        return find_callbacks(text, subject.file, subject.function, subject.format_name)
    except SourceError:
        session.compile(subject.shader())  # a syntax error is the better explanation
        raise
