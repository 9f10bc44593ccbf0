"""The buffers that the author's code declares for itself."""

from collections import defaultdict
from pathlib import Path

from coopcheck.base.errors import SourceError
from coopcheck.spirv.interface import used_variables
from coopcheck.spirv.module import Module


def entry_of(module: Module) -> str:
    return module.in_preamble("OpEntryPoint")[0].args[1]


def bound_buffers(module: Module) -> dict[tuple[int, int], list[str]]:
    """The variables in use, by set and binding."""
    found = defaultdict(list)
    for id in used_variables(module, entry_of(module), "StorageBuffer", "Uniform"):
        at = module.number(id, "DescriptorSet") or 0, module.number(id, "Binding") or 0
        found[at].append(id)
    return found


def bindings_for(blocks: int, values: int) -> tuple[int, ...]:
    """Returns the bindings of a job whose plan has a buffer of blocks and a buffer of values."""
    return tuple({blocks: 0, values: 1}.get(at, -1) for at in range(max(blocks, values) + 1))


def beyond_decode(file: Path, cause: str) -> SourceError:
    return SourceError(f"{file}: {cause}. For any other shader, `coopcheck init` writes a case")
