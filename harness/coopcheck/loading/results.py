"""Reads result files, and puts the shards of a run back together."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from coopcheck.base.errors import BadInputError
from coopcheck.model.result import SCHEMA, Run

MAX_FILE_BYTES = 2**30
CHUNK_BYTES = 2**20


class _Header(msgspec.Struct):
    schema: int


def read_run(path: Path) -> Run:
    try:
        text = _contents(path).decode("utf-8-sig")
        if (schema := msgspec.json.decode(text, type=_Header).schema) != SCHEMA:
            raise BadInputError(f"{path}: has schema {schema}, and this release reads {SCHEMA}")
        return msgspec.json.decode(text, type=Run)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except msgspec.ValidationError as error:
        raise BadInputError(f"{path}: not a result file of coopcheck: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInputError(f"{path}: truncated, or not JSON: {error}") from error


def _contents(path: Path) -> bytearray:
    """Reads in chunks, since the file may be a pipe, which has no size and need not end."""
    too_large = BadInputError(f"{path}: a result file may have at most {MAX_FILE_BYTES:,} bytes")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_large
    with path.open("rb") as file:
        contents = bytearray(file.read(CHUNK_BYTES))
        is_object = re.match(rb'\s*{\s*"', contents.removeprefix(BOM_UTF8))
        while is_object and (chunk := file.read(CHUNK_BYTES)):
            contents += chunk
            if len(contents) > MAX_FILE_BYTES:
                raise too_large
    return contents


def read_runs(paths: Sequence[Path]) -> list[Run]:
    """Keeps the order of the paths. A shard joins the first matching run that still lacks it."""
    runs: list[Run] = []
    for run in map(read_run, paths):
        for place, earlier in enumerate(runs):
            if _is_sibling(run, earlier):
                runs[place] = _joined(earlier, run)
                break
        else:
            runs.append(run)
    return runs


def _is_sibling(run: Run, earlier: Run) -> bool:
    same = ("device", "compiler", "seed", "shard_count")
    alike = all(getattr(run, name) == getattr(earlier, name) for name in same)
    return alike and not set(run.shards) & set(earlier.shards)


def _joined(first: Run, second: Run) -> Run:
    return replace(
        first,
        shards=tuple(sorted(first.shards + second.shards)),
        selected=first.selected + second.selected,
        seconds=first.seconds + second.seconds,
        validated=first.validated and second.validated,
        cases=sorted(first.cases + second.cases, key=lambda result: result.id),
    )
