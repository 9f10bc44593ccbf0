"""Takes one callback from its source to a verdict, on one device."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from coopcheck.base.errors import SourceError
from coopcheck.checking.blame import amended, blame_errors
from coopcheck.checking.executions import place_of
from coopcheck.decode import llama_cpp
from coopcheck.decode.rounds import Request, run_rounds
from coopcheck.decode.signature import (
    Callback,
    find_callbacks,
    has_main,
    included_files,
    refuse_main,
)
from coopcheck.decode.subject import DecodeSource
from coopcheck.decode.whole import wrap_shader
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.engines.engine import RefusalError
from coopcheck.engines.vulkan.session import Announce, Session, Setup, open_session
from coopcheck.model.diagnosis import Diagnosis
from coopcheck.model.finding import Finding, Level
from coopcheck.model.result import Result
from coopcheck.model.verdict import CLEAN, Verdict
from coopcheck.runner.pipeline import skipped
from coopcheck.spirv.sources import read_source


@dataclass(frozen=True)
class Examined:
    results: list[Result]  # of the callback, and of its vector form if it has one
    files: set[Path]  # all that it was compiled from


def examine_in_worker(setup: Setup, announce: Announce, request: Request) -> Examined:
    wrappers, files = wrap(request.subject, open_session(setup, announce))
    return Examined([examine(wrapped, request) for wrapped in wrappers], files)


def wrap(asked: DecodeSource, session: Session) -> tuple[list[WrappedCallback], set[Path]]:
    """A rig for the callback and one for its vector form, and the files that they come from."""
    if asked.whole_shader().is_binary:
        return [wrap_shader(asked, asked.load_format(), session)], {asked.file}
    text = session.compiler.preprocess(asked.shader())
    if (
        has_main(text)
        and asked.function in (None, "main")
        and "#version" in read_source(asked.file)
    ):
        return [wrap_shader(asked, asked.load_format(), session)], included_files(text)
    subject = llama_cpp.with_table_setup(asked, text)
    format = subject.load_format()
    wrappers = [
        WrappedCallback(subject, format, each, session)
        for each in _callbacks(subject, text, session)
    ]
    return wrappers, included_files(text)


def blank_result(subject: DecodeSource, function: str | None) -> Result:
    name = "/".join(filter(None, (subject.format_name.lower(), function, subject.variant)))
    stated = replace(subject, function=function).stated()
    return Result(id=f"decode/{name}", verdict=Verdict.SKIP, expect=None, case=stated)


def examine(wrapped: WrappedCallback, request: Request) -> Result:
    blank = blank_result(request.subject, wrapped.callback.name)
    if wrapped.broken_rule:
        return replace(blank, verdict=Verdict.INVALID, diagnosis=Diagnosis(wrapped.broken_rule))

    try:
        result = run_rounds(wrapped, request, blank)
    except RefusalError as error:
        return skipped(blank, str(error))
    findings = {place_of(each): each for each in map(_in_authors_file, result.findings)}
    result = replace(result, findings=tuple(findings.values()))
    if result.verdict == Verdict.INVALID and not result.validation:
        errors = [each for each in result.findings if each.level == Level.ERROR]
        result = replace(result, diagnosis=blame_errors(errors)[1])
    if not wrapped.size_fault:
        return result
    if result.verdict in CLEAN or not result.diagnosis:
        return replace(
            result, verdict=Verdict.SHADER_FAULT, diagnosis=Diagnosis(wrapped.size_fault)
        )
    return replace(result, diagnosis=amended(result.diagnosis, wrapped.size_fault))


def _in_authors_file(finding: Finding) -> Finding:
    """What shows only in our wrapper is put where it comes from."""

    def is_ours(file: str | None) -> bool:
        return Path(file or "").match("shaders/callback/*")

    theirs = [each for each in finding.related if not is_ours(each.file)]
    if not (is_ours(finding.file) and theirs):
        return finding
    place = {"file": theirs[0].file, "line": theirs[0].line, "instruction": theirs[0].instruction}
    return replace(finding, opcode=None, related=tuple(theirs[1:]), **place)


def _callbacks(subject: DecodeSource, text: str, session: Session) -> list[Callback]:
    refuse_main(text)
    if subject.frame:
        return llama_cpp.plain_functions(subject, text)
    try:
        return find_callbacks(text, subject.file, subject.function, subject.format_name)
    except SourceError:
        session.compile(subject.shader())  # a syntax error is the better explanation
        raise
