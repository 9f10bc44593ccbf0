import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from coopcheck.capture.assemble import assemble
from coopcheck.capture.index import read_index
from coopcheck.capture.launch import LAYER, VALIDATION, Selection
from coopcheck.capture.session import CaptureSession
from coopcheck.capture.store import Store
from coopcheck.model.jobs import Shader

SOURCES = Path(__file__).with_name("client")
EVERYTHING = Selection()
# This order lets the validation layer check the commands that the capture layer adds.
VALIDATED_BELOW = (LAYER, VALIDATION)


@dataclass(frozen=True)
class Client:
    """The program of client/, built."""

    folder: Path
    lavapipe: object

    def command(self, *scenes):
        return [str(self.folder / "client"), str(self.folder), *scenes]

    def record(self, folder, *scenes, selection=EVERYTHING, environment=(), **settings):
        return self.record_command(
            folder, self.command(*scenes), selection, environment, **settings
        )

    def record_command(self, folder, command, selection=EVERYTHING, environment=(), **settings):
        session = CaptureSession(
            folder=folder,
            selection=selection,
            environment=self.lavapipe.launch.environment | dict(environment),
            known=[self.lavapipe.setup.info],
            **settings,
        )
        return session.record(command)


@pytest.fixture(scope="session")
def client(tmp_path_factory, compiler, lavapipe):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.getenv("PYTEST_XDIST_WORKER") else base) / "client"
    with FileLock(f"{folder}.lock"):
        if not (folder / "client").exists():
            folder.mkdir(exist_ok=True)
            for source in SOURCES.glob("*.comp"):
                spirv = compiler.compile(Shader(str(source), debug=True))
                (folder / f"{source.stem}.spv").write_bytes(spirv)
            libraries = f"{sys.prefix}/lib"
            options = ["-std=c++17", "-pthread", f"-I{sys.prefix}/include", f"-L{libraries}"]
            options += [f"-Wl,-rpath,{libraries}", "-lvulkan", "-o", folder / "client"]
            cxx = shutil.which("c++") or f"{sys.prefix}/bin/c++"
            subprocess.run([cxx, SOURCES / "scenes.cpp", *options], check=True)
    return Client(folder, lavapipe)


def entries(folder, label=None):
    return [each for each in read_index(folder).entries.values() if label in (None, each.label)]


def loaded(folder, entry):
    """Its dispatch, and its recording."""
    return assemble(Store(folder), entry.record, entry.pipeline)
