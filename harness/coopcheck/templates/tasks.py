"""The tasks of `init`. A worker runs them, since a malformed file may crash the compiler."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coopcheck.base.errors import NothingTestedError
from coopcheck.capture.assemble import assemble
from coopcheck.capture.kind import Captured
from coopcheck.capture.store import Store
from coopcheck.cases.bindings.specialized import usual_entry
from coopcheck.cases.bindings.written import case_of
from coopcheck.engines.vulkan.session import Announce, Setup, open_session
from coopcheck.model.jobs import Shader
from coopcheck.spirv import reader
from coopcheck.spirv.interface import entry_point
from coopcheck.templates.template import template


@dataclass(frozen=True)
class Template:
    setup: Setup
    first_keys: Mapping[str, Any]

    def __call__(self, announce: Announce, shader: Shader) -> str:
        module = reader.load(open_session(self.setup, announce).compile(shader), shader.file)
        entry = entry_point(module, self.first_keys.get("entry") or usual_entry(module))
        return template(module, entry, self.first_keys)


def written_out(
    prefix: str, announce: Announce, captured: Captured
) -> tuple[dict[str, Any], dict[str, bytes]]:
    entry = captured.entry
    if not entry.record:
        raise NothingTestedError(f"{entry.id} was not recorded: {entry.obstacle}")
    dispatch, recording = assemble(Store(Path(captured.folder)), entry.record, entry.pipeline)
    return case_of(
        dispatch, recording.outcome.buffers if recording.outcome else None, prefix=prefix
    )
