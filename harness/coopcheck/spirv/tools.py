"""The C API of SPIRV-Tools, through ctypes. Only workers load it."""

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any

from coopcheck.base.errors import NothingTestedError
from coopcheck.base.toolchain import locations

_NO_HEADER = 1 << 5


class SpirvError(Exception):
    pass


class _Span(ctypes.Structure):
    """Both a text, counted in bytes, and a binary, counted in words."""

    _fields_ = (("start", c_void_p), ("count", c_size_t))


class _Diagnostic(ctypes.Structure):
    _fields_ = (("position", c_size_t * 3), ("message", c_char_p))


_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "ParseTargetEnv": (c_bool, c_char_p, c_void_p),
    "ContextCreate": (c_void_p, c_int),
    "ValidatorOptionsCreate": (c_void_p,),
    "ValidatorOptionsSetScalarBlockLayout": (None, c_void_p, c_bool),
    "ValidateWithOptions": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "BinaryToText": (c_int, c_void_p, c_char_p, c_size_t, c_uint32, c_void_p, c_void_p),
    "TextToBinary": (c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_void_p),
    "TextDestroy": (None, c_void_p),
    "BinaryDestroy": (None, c_void_p),
    "DiagnosticDestroy": (None, c_void_p),
}


class SpirvTools:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self._library, f"spv{name}")
            function.restype, function.argtypes = result, arguments
        environment = c_int()
        self._library.spvParseTargetEnv(b"vulkan1.3", byref(environment))
        self._context = self._library.spvContextCreate(environment)
        self._options = self._library.spvValidatorOptionsCreate()
        self._library.spvValidatorOptionsSetScalarBlockLayout(self._options, True)

    def validate(self, spirv: bytes) -> None:
        """As `spirv-val --target-env vulkan1.3 --scalar-block-layout`."""
        binary = _Span(ctypes.cast(c_char_p(spirv), c_void_p), len(spirv) // 4)
        self._call("ValidateWithOptions", self._options, byref(binary))

    def disassemble(self, spirv: bytes) -> str:
        text = POINTER(_Span)()
        self._call("BinaryToText", spirv, len(spirv) // 4, _NO_HEADER, byref(text))
        encoded = ctypes.string_at(text.contents.start, text.contents.count)
        self._library.spvTextDestroy(text)
        return encoded.decode(errors="replace")

    def assemble(self, text: str) -> bytes:
        """To SPIR-V 1.6."""
        binary, encoded = POINTER(_Span)(), text.encode()
        self._call("TextToBinary", encoded, len(encoded), byref(binary))
        spirv = ctypes.string_at(binary.contents.start, 4 * binary.contents.count)
        self._library.spvBinaryDestroy(binary)
        return spirv

    def _call(self, name: str, *arguments: object) -> None:
        diagnostic = POINTER(_Diagnostic)()
        code = getattr(self._library, f"spv{name}")(self._context, *arguments, byref(diagnostic))
        message = diagnostic.contents.message if diagnostic else b"error %d" % code
        self._library.spvDiagnosticDestroy(diagnostic)
        if code:
            raise SpirvError(" ".join(message.decode(errors="replace").split()))


@cache
def first_usable(libraries: Sequence[str]) -> SpirvTools | None:
    """The first whose grammar has tensor addressing."""
    for library in libraries:
        try:
            tools = SpirvTools(library)
            tools.assemble("OpCapability TensorAddressingNV")
        except (OSError, AttributeError, SpirvError):
            continue
        return tools
    return None


@cache
def installed() -> SpirvTools:
    if not (tools := first_usable(locations.spirv_libraries())):
        raise NothingTestedError(
            "the shared library of SPIRV-Tools was not found; `coopcheck lint` installs it"
        )
    return tools
