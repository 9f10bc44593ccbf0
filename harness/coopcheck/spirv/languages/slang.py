"""Compiles Slang with its makers' library, which comes with slangpy and with the Vulkan SDK.

We load the library through its C functions, and give it the arguments that `slangc` would take.
Importing slangpy itself would also load a graphics library, for which we have no use.
"""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coopcheck.base.errors import NothingTestedError, SourceError
from coopcheck.base.toolchain import locations
from coopcheck.model.jobs import Shader

_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "spCreateSession": (c_void_p, c_char_p),
    "spCreateCompileRequest": (c_void_p, c_void_p),
    "spDestroyCompileRequest": (None, c_void_p),
    "spProcessCommandLineArguments": (c_int, c_void_p, c_void_p, c_int),
    "spCompile": (c_int, c_void_p),
    "spGetDiagnosticOutput": (c_char_p, c_void_p),
    "spGetCompileRequestCode": (c_void_p, c_void_p, c_void_p),
}
_USUAL_ARGUMENTS = (
    *("-target", "spirv", "-profile", "spirv_1_6", "-lang", "slang"),
    "-fvk-use-entrypoint-name",
    "-matrix-layout-column-major",  # the default of slangc, but not of the library
)


def compile_slang(path: Path, shader: Shader) -> bytes:
    """Returns one module with the entry point that was asked for, or else with all of them."""
    arguments = [*_USUAL_ARGUMENTS, "-O2" if shader.optimised else "-O0"]
    if shader.debug:
        arguments.append("-g2")
    arguments += [f"-D{name}={value}" for name, value in shader.defines]
    arguments += [f"-I{folder}" for folder in shader.folders]
    arguments.append(str(path.absolute()))
    if shader.entry:
        arguments += ["-entry", shader.entry, "-stage", "compute"]

    library, session = _opened()
    request = library.spCreateCompileRequest(session)
    try:
        encoded = (c_char_p * len(arguments))(*(each.encode() for each in arguments))
        status = library.spProcessCommandLineArguments(request, encoded, len(arguments))
        if status < 0 or library.spCompile(request) < 0:
            message = library.spGetDiagnosticOutput(request).decode(errors="replace")
            raise SourceError(f"{path}: the shader does not compile:\n{message.strip()}")
        size = c_size_t()
        if not (code := library.spGetCompileRequestCode(request, byref(size))):
            raise SourceError(f"{path}: no compute entry point was found")
        return ctypes.string_at(code, size.value)
    finally:
        library.spDestroyCompileRequest(request)


@cache
def _opened() -> tuple[ctypes.CDLL, int]:
    """The library, and a session in it."""
    package = find_spec("slangpy")
    folders = [Path(each) for each in (package and package.submodule_search_locations) or ()]
    for file in locations.slang_libraries(folders):
        try:
            library = ctypes.CDLL(file)
            for name, (result, *arguments) in _SIGNATURES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError):
            continue
        return library, library.spCreateSession(None)
    raise NothingTestedError(
        "A .slang file needs the Slang compiler, which was not found. "
        "Install it with: pip install 'coopcheck[slang]'"
    )
