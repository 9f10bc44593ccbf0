"""`coopcheck init` writes a case file for a shader, or for one dispatch of a capture."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from coopcheck.base.errors import BadInputError
from coopcheck.base.text import require_utf8_name
from coopcheck.base.workers.pool import Loss, Task, run_task
from coopcheck.capture.index import is_capture
from coopcheck.capture.kind import Captured
from coopcheck.cases.bindings.written import SHADER
from coopcheck.commands import notify
from coopcheck.engines.vulkan.survey import QUERY_SECONDS, Target, find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.model.capabilities import INTERPRETER
from coopcheck.model.case import Case
from coopcheck.model.jobs import Shader
from coopcheck.reports.files import write_file
from coopcheck.reports.wording import counted
from coopcheck.spirv.reader import crashed_on
from coopcheck.templates.tasks import Template, written_out
from coopcheck.templates.toml_text import case_text

Item = TypeVar("Item")
Value = TypeVar("Value")

IDS_SHOWN = 5
CAPTURED = """This is {id}, with its data. To try an edit, set `shader` to your source file.
Each `reference` is what the program got. If that is wrong, put `output = true` in its place."""


@dataclass(frozen=True, kw_only=True)
class Init:
    source: Path
    case_id: str | None = None
    output: Path | None = None
    shader: Path | None = None
    entry: str | None = None
    folders: Sequence[Path] = ()
    defines: Sequence[tuple[str, str]] = ()
    offline: bool = False

    def run(self) -> int:
        for folder in self.folders:
            if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on an over-long name)
                raise BadInputError(f"-I {folder}: no such folder")
        if self.output and self.output.suffix.lower() != ".toml":
            raise BadInputError(f"-o {self.output}: a case file's name ends in .toml")
        if os.path.isdir(self.source):  # noqa: PTH112
            self._from_capture()
        else:
            self._from_shader()
        return 0

    def _from_shader(self) -> None:
        if self.case_id or self.shader:
            raise BadInputError(
                f"{self.source} is not a capture, so it takes no id and no --shader"
            )
        target = self._target()
        folders = tuple(str(folder.absolute()) for folder in self.folders)
        shader = Shader(
            str(self.source.absolute()),
            tuple(self.defines),
            (),
            folders,
            debug=True,
            entry=self.entry,
        )
        task = Template(target.setup, {"kind": "shader", **self._source_keys(self.source)})
        text = self._in_worker(task, shader, target)
        if self.output:
            self._write(self.output, text, {})
        else:
            sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the terminal has

    def _from_capture(self) -> None:
        if not is_capture(self.source):
            raise BadInputError(f"{self.source}: this folder is neither a shader nor a capture")
        case = self._chosen()
        if not self.output:
            raise BadInputError("a captured dispatch needs -o FILE.toml; its data goes beside that")
        if self.shader and not os.path.isfile(self.shader):  # noqa: PTH113
            raise BadInputError(f"--shader {self.shader}: no such file")
        assert isinstance(case.parameters, Captured)
        prefix = f"{self.output.stem}."
        stated, files = self._in_worker(
            partial(written_out, prefix), case.parameters, self._target()
        )
        if self.shader:
            del files[prefix + SHADER]
            stated.pop("entry", None)
            stated |= {key: each for key, each in self._source_keys(self.shader).items() if each}
        text = case_text(stated, CAPTURED.format(id=case.id))
        self._write(self.output, text, files)

    def _chosen(self) -> Case:
        """The dispatch with this number, or whose id is, or else contains, what the user gave."""
        pattern = self.case_id
        if pattern and pattern.isdecimal():
            pattern = f"capture/{pattern.zfill(6)}-"
        cases = load_cases([self.source], [pattern] if pattern else [])
        cases = [case for case in cases if case.id == self.case_id] or cases
        if len(cases) > 1:
            ids = ", ".join(case.id for case in cases[:IDS_SHOWN])
            if len(cases) > IDS_SHOWN:
                ids += ", ..."
            raise BadInputError(f"{self.source}: say which of {len(cases):,} dispatches: {ids}")
        return cases[0]

    def _source_keys(self, shader: Path) -> dict[str, Any]:
        return {
            "shader": self._as_stated(shader),
            "entry": self.entry,
            "include": list(map(self._as_stated, self.folders)),
            "defines": dict(self.defines),
        }

    def _as_stated(self, path: Path) -> str:
        """A case file's paths start from its own folder."""
        require_utf8_name(path)
        if path.is_absolute() or not self.output:
            return path.as_posix()
        if path.resolve().drive != self.output.resolve().drive:
            return path.resolve().as_posix()
        return Path(os.path.relpath(path.resolve(), self.output.resolve().parent)).as_posix()

    def _target(self) -> Target:
        return find_targets(notify, offline=self.offline, selector=INTERPRETER)[0]

    def _in_worker(self, task: Task[Item, Value], item: Item, target: Target) -> Value:
        outcome = run_task(task, item, target.launch, QUERY_SECONDS)
        if isinstance(outcome, Loss):
            raise crashed_on(str(self.source), outcome.cause, outcome.label)
        return outcome

    @staticmethod
    def _write(output: Path, text: str, beside: dict[str, bytes]) -> None:
        files = {output.with_name(name): data for name, data in beside.items()}
        files[output] = text.encode()
        if taken := next(filter(os.path.lexists, reversed(files)), None):
            raise BadInputError(f"{taken}: this file exists, and is not overwritten")
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(f"{output}: cannot write: {error.strerror}") from error
        for path, data in files.items():
            write_file(path, data)
        also = f", and {counted(len(beside), 'file')} beside it" if beside else ""
        notify(f"Wrote {output}{also}.")
