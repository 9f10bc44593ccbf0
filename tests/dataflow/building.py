"""Builds the program of client/, once for all test processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from coopcheck.model.jobs import Shader

SOURCES = Path(__file__).with_name("client")


def built_client(tmp_path_factory, compiler):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.getenv("PYTEST_XDIST_WORKER") else base) / "dataflow-client"
    with FileLock(f"{folder}.lock"):
        if not (folder / "client").exists():
            folder.mkdir(exist_ok=True)
            for source in SOURCES.glob("*.comp"):
                spirv = compiler.compile(Shader(str(source), debug=True))
                (folder / f"{source.stem}.spv").write_bytes(spirv)
            libraries = f"{sys.prefix}/lib"
            options = ["-std=c++20", f"-I{sys.prefix}/include", f"-L{libraries}"]
            options += [f"-Wl,-rpath,{libraries}", "-lvulkan", "-o", folder / "client"]
            cxx = shutil.which("c++") or f"{sys.prefix}/bin/c++"
            subprocess.run([cxx, SOURCES / "client.cpp", *options], check=True)
    return folder / "client"
