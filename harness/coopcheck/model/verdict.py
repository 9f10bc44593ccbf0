"""How a case can end, and the paths that a verdict refers to."""

from enum import StrEnum


class Verdict(StrEnum):
    PASS = "pass"
    PARTIAL = "partial"
    SOFTWARE_ONLY = "software-only"
    SKIP = "skip"
    INVALID = "invalid"
    SHADER_FAULT = "shader-fault"
    DRIVER_FAULT = "driver-fault"
    MISMATCH = "mismatch"
    FLAKY = "flaky"
    CRASH = "crash"
    TIMEOUT = "timeout"


# Nothing was found to be wrong. Only a pass also says that everything was checked.
CLEAN = frozenset({Verdict.PASS, Verdict.PARTIAL, Verdict.SOFTWARE_ONLY, Verdict.SKIP})


class PathName(StrEnum):
    NUMPY = "numpy"
    SOFTWARE = "software"
    PER_ELEMENT = "per-element"
    HARDWARE = "hardware"
    VECTOR_DECODE = "vector-decode"
    INTERPRETER = "interpreter"
