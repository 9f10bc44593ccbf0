"""Puts findings into the terms of the shader's own source.

The checks work on SPIR-V, and word their fixes in GLSL. Here each finding gets the text of the
lines that it names, and its fix is reworded for the language that the module says it came from.
The text is what the module embeds. No file is opened, since a stranger may have named it.
"""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from coopcheck.base.text import printable
from coopcheck.model.finding import Finding
from coopcheck.spirv.module import Module

SOURCE_WIDTH = 160  # characters

# GLSL, then HLSL and Slang, then WGSL. A longer phrase comes before those that it contains.
_PHRASES = (
    ("memoryBarrierBuffer(); barrier()", "AllMemoryBarrierWithGroupSync()", "storageBarrier()"),
    ("memoryBarrierShared(); barrier()", "GroupMemoryBarrierWithGroupSync()", "workgroupBarrier()"),
    (
        "memoryBarrierBuffer() before the barrier",
        "AllMemoryBarrierWithGroupSync()",
        "storageBarrier()",
    ),
    (
        "memoryBarrierShared() before the barrier",
        "GroupMemoryBarrierWithGroupSync()",
        "workgroupBarrier()",
    ),
    ("memoryBarrierBuffer()", "DeviceMemoryBarrier()", "storageBarrier()"),
    ("memoryBarrierImage()", "DeviceMemoryBarrier()", "textureBarrier()"),
    ("memoryBarrierShared()", "GroupMemoryBarrier()", "workgroupBarrier()"),
    ("barrier()", "GroupMemoryBarrierWithGroupSync()", "workgroupBarrier()"),
    ("`coherent`", "`globallycoherent`", "`atomic<>`"),
    ("gl_ScopeDevice", "of the device", "of the device"),
    ("shared memory", "groupshared memory", "workgroup memory"),
)
_COLUMNS = {"HLSL": 1, "Slang": 1, "WGSL": 2}
_ANY_PHRASE = re.compile(rf"(?<!\w)(?:{'|'.join(re.escape(row[0]) for row in _PHRASES)})")


def presented(findings: Iterable[Finding], module: Module) -> list[Finding]:
    """Findings about other modules, and those that were presented before, stay as they are."""
    return [_presented(finding, module) for finding in findings]


def _presented(finding: Finding, module: Module) -> Finding:
    # Only lines of the finding's own file are quoted, since each is shown by its number alone.
    lines = {finding.line, *(each.line for each in finding.related if each.file == finding.file)}
    quoted = []
    for line in sorted(filter(None, lines)):
        if text := module.source_line(finding.file or "", line):
            quoted.append(f"{line} | {printable(text[:SOURCE_WIDTH])}")
    context = (*(each for each in quoted if each not in finding.context), *finding.context)
    fix = tuple(_reworded(line, module.language) for line in finding.fix)
    return replace(finding, context=context, fix=fix)


def _reworded(fix: str, language: str) -> str:
    if not (column := _COLUMNS.get(language)):
        return fix
    words = {row[0]: row[column] for row in _PHRASES}
    return _ANY_PHRASE.sub(lambda found: words[found[0]], fix)
