"""libshaderc's C API, through ctypes."""

import ctypes
from collections.abc import Callable, Iterable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Literal

from coopcheck.base.errors import SourceError

# (requested name, name of the including file, depth) -> (name, text); raises SourceError
Resolver = Callable[[str, str, int], tuple[str, str]]

_COMPUTE_SHADER = 2
_VULKAN = 0
_HLSL = 1
_HLSL_SWITCHES = ("hlsl_io_mapping", "hlsl_offsets", "hlsl_16bit_types", "auto_bind_uniforms")
_FOR_PERFORMANCE = 2
VULKAN_1_3 = (1 << 22) | (3 << 12)


class _Include(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("name_length", c_size_t),
        ("text", c_char_p),
        ("text_length", c_size_t),
        ("user_data", c_void_p),
    )


_Resolve = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_int, c_char_p, c_size_t)
_Release = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
_TEXT = (c_char_p, c_size_t)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "compiler_initialize": (c_void_p,),
    "compile_options_initialize": (c_void_p,),
    "compile_options_release": (None, c_void_p),
    "compile_options_set_target_env": (None, c_void_p, c_int, c_int),
    "compile_options_set_optimization_level": (None, c_void_p, c_int),
    "compile_options_set_source_language": (None, c_void_p, c_int),
    **{f"compile_options_set_{each}": (None, c_void_p, c_bool) for each in _HLSL_SWITCHES},
    "compile_options_set_generate_debug_info": (None, c_void_p),
    "compile_options_add_macro_definition": (None, c_void_p, *_TEXT, *_TEXT),
    "compile_options_set_include_callbacks": (None, c_void_p, _Resolve, _Release, c_void_p),
    "compile_into_spv": (c_void_p, c_void_p, *_TEXT, c_int, c_char_p, c_char_p, c_void_p),
    "compile_into_preprocessed_text": (
        c_void_p,
        c_void_p,
        *_TEXT,
        c_int,
        c_char_p,
        c_char_p,
        c_void_p,
    ),
    "result_get_compilation_status": (c_int, c_void_p),
    "result_get_error_message": (c_char_p, c_void_p),
    "result_get_bytes": (c_void_p, c_void_p),
    "result_get_length": (c_size_t, c_void_p),
    "result_release": (None, c_void_p),
}


class Shaderc:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self._library, f"shaderc_{name}")
            function.restype, function.argtypes = result, arguments
        self._compiler = self._call("compiler_initialize")

    def version(self) -> str:
        """libshaderc has no call for this, but a glslang that it links to may."""
        if not hasattr(self._library, "glslang_get_version"):
            return "glslang of unknown version"
        numbers = (c_int * 6)()  # major, minor, patch, and room for a pointer to the flavour
        self._library.glslang_get_version(numbers)
        return f"glslang {numbers[0]}.{numbers[1]}.{numbers[2]}"

    def compile(
        self,
        name: str,
        text: str,
        defines: Iterable[tuple[str, str]],
        resolver: Resolver,
        into: Literal["spv", "preprocessed_text"] = "spv",
        optimised: bool = False,
        debug: bool = False,
        hlsl_entry: str | None = None,
    ) -> bytes:
        """A compute shader for Vulkan 1.3. Unoptimised, the driver sees what was written.

        The text is GLSL, unless `hlsl_entry` names the entry point of an HLSL shader.
        """
        included = []  # keeps each answer alive until the compiler is done with it

        def resolve(_data: int, wanted: bytes, _type: int, includer: bytes, depth: int) -> int:
            try:
                found = resolver(wanted.decode(errors="replace"), includer.decode(), depth)
            except SourceError as error:
                found = "", str(error)  # no name makes the text an error message
            included.append(_Include(*_sized(found[0]), *_sized(found[1]), None))
            return ctypes.addressof(included[-1])

        callbacks = _Resolve(resolve), _Release(lambda _data, _include: None)
        options = self._call("compile_options_initialize")
        self._call("compile_options_set_target_env", options, _VULKAN, VULKAN_1_3)
        self._call("compile_options_set_include_callbacks", options, *callbacks, None)
        if hlsl_entry:
            self._call("compile_options_set_source_language", options, _HLSL)
            for switch in _HLSL_SWITCHES:
                self._call(f"compile_options_set_{switch}", options, True)
        if optimised:
            self._call("compile_options_set_optimization_level", options, _FOR_PERFORMANCE)
        if debug:
            self._call("compile_options_set_generate_debug_info", options)
        for macro, value in defines:
            self._call(
                "compile_options_add_macro_definition", options, *_sized(macro), *_sized(value)
            )
        source = (*_sized(text), _COMPUTE_SHADER, _sized(name)[0], _sized(hlsl_entry or "main")[0])
        result = self._call(f"compile_into_{into}", self._compiler, *source, options)
        try:
            if self._call("result_get_compilation_status", result):
                message = self._call("result_get_error_message", result).decode(errors="replace")
                raise SourceError(f"the shader does not compile:\n{message.strip()}")
            length = self._call("result_get_length", result)
            return ctypes.string_at(self._call("result_get_bytes", result), length)
        finally:
            self._call("result_release", result)
            self._call("compile_options_release", options)

    def _call(self, name: str, *arguments: object) -> Any:
        return getattr(self._library, f"shaderc_{name}")(*arguments)


def _sized(text: str) -> tuple[bytes, int]:
    encoded = text.encode(errors="replace")
    return encoded, len(encoded)
