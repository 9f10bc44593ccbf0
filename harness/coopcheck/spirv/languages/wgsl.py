"""Compiles WGSL with wgpu, into the SPIR-V that wgpu gives to a Vulkan driver.

wgpu has no call that returns its SPIR-V. So wgsl_process.py makes a pipeline on lavapipe, and
lavapipe saves the module that it is handed, as Mesa does when MESA_SPIRV_DUMP_PATH is set.
Nothing is dispatched. That happens in a process of its own, because the choice of a driver holds
for a whole process, and the caller may be using a GPU.

wgpu numbers the bindings of each group anew from 0. We put back the numbers of the source.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from coopcheck.base.errors import NothingTestedError, SourceError
from coopcheck.base.toolchain import locations
from coopcheck.model.jobs import Shader
from coopcheck.spirv import reader
from coopcheck.spirv.languages import entries, wgsl_process
from coopcheck.spirv.languages.descriptors import bindings_of, rebound

MAX_MESSAGE = 2000  # characters

_BINDING = re.compile(r"@\s*binding\s*\(([^()]*)\)[^;{]{0,1000}?\bvar\b\s*(?:<[^>]*>)?\s*(\w+)")


def compile_wgsl(path: Path, text: str, shader: Shader) -> bytes:
    """WGSL has no macros, so the shader's `defines` give values to its `override` constants."""
    if not find_spec("wgpu"):
        raise NothingTestedError(
            "A .wgsl file needs wgpu, which was not found. "
            "Install it with: pip install 'coopcheck[wgsl]'"
        )
    request = {
        "name": str(path),
        "text": text,
        "entry": entries.chosen_entry(path, text, entries.WGSL, shader.entry),
        "overrides": {name: _number(path, name, value) for name, value in shader.defines},
        "libraries": [*locations.preloads(validate=False), locations.loaders()[0]],
    }
    with tempfile.TemporaryDirectory(prefix="coopcheck-") as folder:
        done = subprocess.run(
            [sys.executable, "-P", wgsl_process.__file__],
            input=json.dumps(request).encode(),
            capture_output=True,
            env=os.environ | _environment(folder),
        )
        saved = [file.read_bytes() for file in Path(folder).iterdir()]
    if done.returncode == wgsl_process.REFUSED:
        message = done.stdout.decode(errors="replace").strip()[:MAX_MESSAGE]
        message = re.sub(r"\bwgsl(?=:\d+:\d+)", lambda _: str(path), message)  # naga's name for it
        raise SourceError(f"{path}: the shader does not compile:\n{message}")
    # wgpu compiles shaders of its own too. Ours is the one that carries our file's name.
    spirv = next((each for each in saved if str(path).encode() in each), None)
    if done.returncode or not spirv:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = said if done.returncode else "the driver did not save its SPIR-V"
        raise NothingTestedError(f"{path}: wgpu could not compile this on lavapipe: {cause}")
    return _with_own_bindings(spirv, path, text)


def _environment(folder: str) -> dict[str, str]:
    environment = {
        "MESA_SPIRV_DUMP_PATH": folder,
        "MESA_SHADER_CACHE_DISABLE": "true",
        "VK_LOADER_LAYERS_DISABLE": "~all~",
    }
    for manifest in locations.lavapipe_manifests(locations.prefixes())[:1]:  # else the system's
        environment |= {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}
    return environment


def _number(path: Path, name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise SourceError(f"{path}: the override {name} needs a number, not {text}") from None


def _with_own_bindings(spirv: bytes, path: Path, text: str) -> bytes:
    module = reader.load(spirv, str(path))
    stated = {name: number for number, name in _BINDING.findall(entries.without_comments(text))}
    bindings = {}
    for variable in bindings_of(module):
        name = module.name(variable)
        try:
            bindings[variable] = int(stated.get(name, "").strip(" \t\n,iu"), 0)
        except ValueError:
            raise SourceError(f"{path}: write the @binding of {name} as a plain number") from None
    return rebound(spirv, bindings)
