"""Checks Vulkan compute shaders from Python.

result = coopcheck.check("mat_vec.comp", groups=(4,), push={"k": 512},
                         buffers={"a": a, "x": x}, expect={"y": a @ x})
result.verdict == "pass", result.findings, result.outputs["y"]
"""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from coopcheck.api import (
        BadInputError,
        Buffer,
        Case,
        Checked,
        CoopcheckError,
        Finding,
        NothingTestedError,
        Result,
        Run,
        Verdict,
        check,
        load,
        run,
    )
else:

    def __getattr__(name):
        """pytest imports this package at every start, for its plugin, so the rest loads late."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("coopcheck.api"), name)

    def __dir__():
        return __all__


__all__ = [
    "BadInputError",
    "Buffer",
    "Case",
    "Checked",
    "CoopcheckError",
    "Finding",
    "NothingTestedError",
    "Result",
    "Run",
    "Verdict",
    "check",
    "load",
    "run",
]
