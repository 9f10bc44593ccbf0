"""Takes one callback from its source to a verdict, on one device."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.base.errors import SourceError
from harness.base.verdict import CLEAN, Verdict
from harness.check.blame import Diagnosis, amended, blame_errors
from harness.check.flow import skipped
from harness.check.hearing import place_of
from harness.check.result import Result
from harness.engines.engine import RefusalError
from harness.engines.vulkan.session import Announce, Session, Setup, open_session
from harness.model.finding import Finding, Level
from harness.spirv.compiler import read_source
from harness.tools.callback import llama_cpp
from harness.tools.callback.rig import Rig
from harness.tools.callback.rounds import Request as Request
from harness.tools.callback.rounds import fails_in_software as fails_in_software
from harness.tools.callback.rounds import run_rounds
from harness.tools.callback.signature import (
    Callback,
    find_callbacks,
    has_main,
    included_files,
    refuse_main,
)
from harness.tools.callback.subject import Subject
from harness.tools.callback.whole import mount_whole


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

    try:
        result = run_rounds(rig, request, blank)
    except RefusalError as error:
        return skipped(blank, str(error))
    findings = {place_of(each): each for each in map(_in_authors_file, result.findings)}
    result = replace(result, findings=tuple(findings.values()))
    if result.verdict == Verdict.INVALID and not result.validation:
        errors = [each for each in result.findings if each.level == Level.ERROR]
        result = replace(result, diagnosis=blame_errors(errors)[1])
    if not rig.size_fault:
        return result
    if result.verdict in CLEAN or not result.diagnosis:
        return replace(result, verdict=Verdict.SHADER_FAULT, diagnosis=Diagnosis(rig.size_fault))
    return replace(result, diagnosis=amended(result.diagnosis, rig.size_fault))


def _in_authors_file(finding: Finding) -> Finding:
    """What shows only in our wrapper is put where it comes from."""

    def is_ours(file: str | None) -> bool:
        return Path(file or "").match("shaders/callback/*")

    theirs = [each for each in finding.related if not is_ours(each.file)]
    if not (is_ours(finding.file) and theirs):
        return finding
    place = {"file": theirs[0].file, "line": theirs[0].line, "instruction": theirs[0].instruction}
    return replace(finding, opcode=None, related=tuple(theirs[1:]), **place)


def _callbacks(subject: Subject, text: str, session: Session) -> list[Callback]:
    refuse_main(text)
    if subject.frame:
        return llama_cpp.plain_functions(subject, text)
    try:
        return find_callbacks(text, subject.file, subject.function, subject.format_name)
    except SourceError:
        session.compile(subject.shader())  # a syntax error is the better explanation
        raise
