"""What the tests of the linter, the twin and the sanitizer share."""

import re

from coopcheck.base.toolchain import locations
from coopcheck.commands.lint_task import Lint
from coopcheck.model.jobs import Shader
from coopcheck.runner.runner import Runner
from coopcheck.spirv.tools import first_usable
from tests.support import ROOT, make_case

SHADERS = ROOT / "tests" / "shaders"
K_MAJOR = ROOT / "cases" / "ops" / "whole-shader" / "k_major.comp"

# The macro in mistakes.comp, part of the message, and part of the fix.
MISTAKES = {
    "ZERO_BLOCK": ("block size (0, 4) has 0 on axis 0", "BlockSizeNV(layout, 1, 4)"),
    "ZERO_SPAN": ("span (16, 0) has 0 on axis 1", "offset1, 16)"),
    "ZERO_VIEW": ("view dimensions (16, 0) has 0 on axis 1", "setTensorViewDimensionsNV"),
    "LATE_BLOCK": ("is set after the dimensions", "BlockSizeNV before"),
    "OVERLAP": ("axis 0 needs at least 16", "StrideNV(layout, 16, 1)"),
    "NEGATIVE_OFFSET": ("coordinate -1 on axis 0", "ClampModeConstantNV"),
    "ONE_TILE_TOO_MANY": ("coordinate 64 on axis 1", "ClampModeConstantNV"),
    "MISALIGNED_BASE": ("starts 8 bytes into the buffer", "a multiple of 8"),
    "BLOCKED_STORE": ("a store cannot have blocks", "BlockSizeNV(layout, 1, 1)"),
    "SHORT_SPAN": ("(0, 0) and (10, 0) are both stored", "offset0, 16"),
    "KHR_BASE": ("starts 4 bytes into the buffer", "a multiple of 8"),
    "KHR_STRIDE": ("the stride is 40 bytes", "a multiple of 8"),
    "KHR_ZERO_STRIDE": ("greater than 0", "at least 16"),
    "SUBGROUP_IN_CALLBACK": ("OpGroupNonUniformFMax", "before the call"),
    "BARRIER_IN_CALLBACK": ("OpControlBarrier", "before the call"),
}


def tools():
    return first_usable(locations.spirv_libraries())


def marked_line(file, name):
    lines = (SHADERS / file).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if re.search(rf";\s+// {name}$", line)]
    return number


def lint(compiler, file, defines=(), constants=(), device=None, **how):
    pairs = tuple((name, str(value)) for name, value in dict(defines).items())
    shader = Shader(str(SHADERS / file), pairs, **{"debug": True} | how)
    return Lint(shader, tuple(constants), device).of_spirv(tools(), compiler.compile(shader))


def errors(analysis):
    return [finding for finding in analysis.findings if finding.severity == "error"]


def mistake_case(name):
    target = {"binding": 1, "type": "f16", "shape": [16, 16]}
    return make_case(
        "shader",
        f"ops/{name}",
        shader=str(SHADERS / "mistakes.comp"),
        defines=[name, "HIDDEN"],
        push=[0],
        buffers={
            "source": {"binding": 0, "type": "f16", "shape": [16, 64]},
            "target": target | {"reference": "source.reshape(16, 4, 16).sum(1)"},
        },
    )


def run_all(cases, target):
    """The results by what follows the family in their ids."""
    return {result.id.partition("/")[2]: result for result in Runner(target).run(list(cases))}
