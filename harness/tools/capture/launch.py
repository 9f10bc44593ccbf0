"""What the layer is told, and the environment that puts it into one program."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import _native
from harness._registry import FORMATS
from harness.base.errors import BadInputError, NothingTestedError
from harness.base.toolchain import locations
from harness.kinds.captured.records import MAX_DISPATCH_BYTES, MAX_NAME

LAYER = "VK_LAYER_COOPCHECK_capture"
VALIDATION = "VK_LAYER_KHRONOS_validation"
LIBRARY = "VkLayer_coopcheck" + (".dll" if sys.platform == "win32" else ".so")

MAX_STAGING_BYTES = 6 << 30  # of host memory, for the copies that are under way
MAX_ADDRESS_BYTES = 256 << 20  # of buffers that only an address in memory could lead to
# Programs that name their shaders only when they are asked to.
NAMING = {"GGML_VK_DEBUG_MARKERS": "1"}


@dataclass(frozen=True)
class Selection:
    per_shape: int = 2  # 0 takes them all
    first: int = 0
    last: int = 2**63
    patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            if not pattern.isprintable() or len(pattern) > MAX_NAME or pattern.count("*") > 4:
                raise BadInputError(
                    f"-k {pattern!r}: expected at most {MAX_NAME} characters, with at most four *"
                )

    @property
    def is_everything(self) -> bool:
        return self == Selection(per_shape=0)


def parse_range(given: str) -> tuple[int, int]:
    if found := re.fullmatch(r"(\d{1,15})(?:(-|\.\.)(\d{1,15})?)?", given.strip()):
        first, last = int(found[1]), int(found[3] or (2**63 if found[2] else found[1]))
        if first <= last:
            return first, last
    raise BadInputError(f"--range {given}: expected FIRST-LAST, FIRST- or one number")


def parse_size(given: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt])i?)?b?", given.strip().lower())
    if not found:
        raise BadInputError(f"--max-size {given}: expected a size such as 500MiB or 8GiB")
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def write_settings(spool: Path, selection: Selection) -> None:
    lines = [
        f"per-shape {selection.per_shape}",
        f"range {selection.first} {selection.last}",
        f"limits {MAX_DISPATCH_BYTES} {MAX_STAGING_BYTES} {MAX_ADDRESS_BYTES}",
        *(f"pattern {pattern}" for pattern in selection.patterns),
        *(f"format {number} {size} {name}" for name, (number, size) in FORMATS.items()),
    ]
    (spool / "settings").write_bytes("".join(f"{line}\n" for line in lines).encode())


def environment(
    spool: Path, manifests: Path, validate: bool, extra: Mapping[str, str]
) -> dict[str, str]:
    """`manifests` is an empty folder. The validation layer goes below ours."""
    library = Path(_native.__file__).with_name(LIBRARY)
    if not library.is_file():
        raise NothingTestedError(f"{library} is missing: install coopcheck again")
    layer = {
        "name": LAYER,
        "type": "GLOBAL",
        "library_path": str(library),
        "api_version": "1.4.321",
        "implementation_version": "1",
        "description": "Records compute dispatches for coopcheck",
        "functions": {"vkNegotiateLoaderLayerInterfaceVersion": "coopcheck_negotiate"},
    }
    manifest = json.dumps({"file_format_version": "1.1.2", "layer": layer}, ensure_ascii=False)
    (manifests / "VkLayer_coopcheck.json").write_text(manifest, "utf-8")
    if validate:
        _copy_validation_manifest(manifests)
    # The loader ignores the second of these if the first is set.
    search = "VK_LAYER_PATH" if os.getenv("VK_LAYER_PATH") else "VK_ADD_LAYER_PATH"
    inherited = {**NAMING, **os.environ, **extra}
    # Given the older variable, ncnn opens that driver itself, past the loader and its layers.
    if drivers := inherited.pop("VK_ICD_FILENAMES", None):
        inherited.setdefault("VK_DRIVER_FILES", drivers)
    return {
        **inherited,
        "COOPCHECK_SPOOL": str(spool.absolute()),
        **ahead(search, str(manifests)),
        **ahead("VK_INSTANCE_LAYERS", LAYER, VALIDATION * validate),
    }


def _copy_validation_manifest(manifests: Path) -> None:
    """With the whole path of its library, which may lie where the program does not search."""
    for folder in map(Path, locations.validation_folders()[:1]):
        described = json.loads((folder / "VkLayer_khronos_validation.json").read_bytes())
        name = described["layer"]["library_path"]
        places = (folder / name, folder.parent.parent.parent / "lib" / name)
        described["layer"]["library_path"] = str(next(filter(Path.is_file, places), name))
        (manifests / "validation.json").write_text(
            json.dumps(described, ensure_ascii=False), "utf-8"
        )


def ahead(variable: str, *values: str) -> dict[str, str]:
    """In front of what the user's own environment lists."""
    own = os.getenv(variable, "").split(os.pathsep)
    return {variable: os.pathsep.join(dict.fromkeys(filter(None, (*values, *own))))}
