"""The C API of SPIRV-Tools, through ctypes. Only workers load it."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint16, c_uint32, c_void_p
from functools import cache
from typing import Any

from coopcheck.base.errors import NothingTestedError
from coopcheck.base.toolchain import locations

_NO_HEADER = 1 << 5  # SPV_BINARY_TO_TEXT_OPTION_NO_HEADER
_STOP = 4  # SPV_REQUESTED_TERMINATION


class SpirvError(Exception):
    """SPIRV-Tools refused its input. The message is the library's own."""


class ParsedOperand(ctypes.Structure):
    """The start of spv_parsed_operand_t. Newer releases append fields to it."""

    _fields_ = (
        ("offset", c_uint16),  # in words, from the start of the instruction
        ("words", c_uint16),
        ("type", c_int),
        ("number_kind", c_int),
        ("number_bits", c_uint32),
    )


class ParsedInstruction(ctypes.Structure):
    """spv_parsed_instruction_t. It is valid only during the call that is given it."""

    _fields_ = (
        ("start", c_void_p),
        ("words", c_uint16),
        ("opcode", c_uint16),
        ("extended_set", c_int),
        ("type", c_uint32),
        ("result", c_uint32),
        ("operands", c_void_p),
        ("operand_count", c_uint16),
    )


_OnInstruction = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)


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
    "ValidatorOptionsSetSkipBlockLayout": (None, c_void_p, c_bool),
    "BinaryParse": (
        c_int,
        c_void_p,
        c_void_p,
        c_char_p,
        c_size_t,
        c_void_p,
        _OnInstruction,
        c_void_p,
    ),
    "ValidateWithOptions": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "BinaryToText": (c_int, c_void_p, c_char_p, c_size_t, c_uint32, c_void_p, c_void_p),
    "TextToBinary": (c_int, c_void_p, c_char_p, c_size_t, c_void_p, c_void_p),
    "OpcodeString": (c_char_p, c_uint32),
    "SoftwareVersionString": (c_char_p,),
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

    def parse(self, spirv: bytes, visit: Callable[[ParsedInstruction], object]) -> None:
        """Calls `visit` with each instruction in order. What that raises ends the parse."""
        raised: list[BaseException] = []
        at = ParsedInstruction.from_address

        def on_instruction(_user_data: int, address: int) -> int:
            try:
                visit(at(address))
            except BaseException as error:  # ctypes would print it and go on
                raised.append(error)
                return _STOP
            return 0

        try:
            callback = _OnInstruction(on_instruction)
            self._call("BinaryParse", None, spirv, len(spirv) // 4, None, callback)
        except SpirvError:
            if not raised:
                raise
        if raised:
            raise raised[0]

    def validate(self, spirv: bytes, block_layout: bool = True) -> None:
        """Validates as `spirv-val --target-env vulkan1.3 --scalar-block-layout` does."""
        self._library.spvValidatorOptionsSetSkipBlockLayout(self._options, not block_layout)
        binary = _Span(ctypes.cast(c_char_p(spirv), c_void_p), len(spirv) // 4)
        self._call("ValidateWithOptions", self._options, byref(binary))

    def version(self) -> str:
        return f"SPIRV-Tools {self._library.spvSoftwareVersionString().decode()}"

    def opcode_name(self, opcode: int) -> str:
        return f"Op{self._library.spvOpcodeString(opcode).decode()}"

    def disassemble(self, spirv: bytes) -> str:
        text = POINTER(_Span)()
        self._call("BinaryToText", spirv, len(spirv) // 4, _NO_HEADER, byref(text))
        encoded = ctypes.string_at(text.contents.start, text.contents.count)
        self._library.spvTextDestroy(text)
        return encoded.decode(errors="replace")

    def assemble(self, text: str) -> bytes:
        """Assembles text into a module of SPIR-V 1.6."""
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
