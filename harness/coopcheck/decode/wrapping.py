"""Finds the callbacks in the user's file, and puts each into a shader that can be dispatched."""

from pathlib import Path

from coopcheck.base.errors import SourceError
from coopcheck.decode import llama_cpp
from coopcheck.decode.signature import (
    Callback,
    find_callbacks,
    has_main,
    included_files,
    refuse_main,
)
from coopcheck.decode.source import DecodeSource
from coopcheck.decode.whole import wrap_shader
from coopcheck.decode.wrapper import WrappedCallback
from coopcheck.engines.vulkan.session import Session
from coopcheck.spirv.sources import read_source


def wrap(asked: DecodeSource, session: Session) -> tuple[list[WrappedCallback], set[Path]]:
    """The callback and its vector form, if it has one, and the files that they come from."""
    if asked.whole_shader().is_binary:
        return [wrap_shader(asked, asked.load_format(), session)], {asked.file}
    text = session.compiler.preprocess(asked.shader())
    if (
        has_main(text)
        and asked.function in (None, "main")
        and "#version" in read_source(asked.file)
    ):
        return [wrap_shader(asked, asked.load_format(), session)], included_files(text)
    source = llama_cpp.with_table_setup(asked, text)
    format = source.load_format()
    wrappers = [
        WrappedCallback(source, format, each, session) for each in _callbacks(source, text, session)
    ]
    return wrappers, included_files(text)


def _callbacks(source: DecodeSource, text: str, session: Session) -> list[Callback]:
    refuse_main(text)
    if source.frame:
        return llama_cpp.plain_functions(source, text)
    try:
        return find_callbacks(text, source.file, source.function, source.format_name)
    except SourceError:
        session.compile(source.shader())  # a syntax error is the better explanation
        raise
