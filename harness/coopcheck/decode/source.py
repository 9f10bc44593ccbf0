"""One callback to check, as the command line and the adapters describe it."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from coopcheck.base.errors import BadInputError
from coopcheck.model.jobs import Pairs, Shader
from coopcheck.numerics.addressing.storage import Order
from coopcheck.numerics.formats import FORMATS, Format
from coopcheck.numerics.formats.custom import CustomFormat

HOOKS = ("CC_DECLARE", "CC_START", "CC_BEFORE_BLOCKS")  # see shaders/callback/check.comp


class Reference(Struct, frozen=True):
    file: Path
    function: str
    block_bytes: int
    block_values: int

    @classmethod
    def parse(
        cls, text: str | None, block_bytes: int | None, values: int | None
    ) -> "Reference | None":
        """Parses FILE.py or FILE.py:FUNCTION."""
        if not (text or block_bytes or values):
            return None
        if not (text and block_bytes and values):
            raise BadInputError("--reference, --block-bytes and --block-values go together")
        file, _, function = text.rpartition(":")
        if not (file and function.isidentifier()):  # no colon, or a drive letter's
            file, function = text, "decode"
        return cls(Path(file), function, block_bytes, values)


class DecodeSource(Struct, frozen=True, kw_only=True):
    file: Path
    format_name: str
    function: str | None = None  # None: the only one that fits
    folders: tuple[Path, ...] = ()
    defines: Pairs = ()
    order: Order = "row-major"
    reference: Reference | None = None
    variant: str = ""  # tells apart two builds of one function
    needs_true_positions: bool = False  # it finds data of its own through blockCoords
    frame: str = ""  # one of our shaders, which includes the file and declares what it expects

    def load_format(self) -> Format:
        if self.reference is None:
            return FORMATS[self.format_name.lower()]
        return CustomFormat(self.format_name, *astuple(self.reference))

    def shader(self, **wrapper: object) -> Shader:
        defines = dict.fromkeys(HOOKS, "") | dict(self.defines)
        defines |= {f"CC_{name}": str(value) for name, value in wrapper.items()}
        file = str(self.file.absolute())
        includes = (("cc_callback", self.frame or file), ("cc_author", file))
        nearby = (self.file.parent,) if self.frame else ()
        folders = tuple(str(folder.absolute()) for folder in (*nearby, *self.folders))
        return Shader("callback/check.comp", tuple(defines.items()), includes, folders, debug=True)

    def whole_shader(self, defines: Pairs = ()) -> Shader:
        """Returns the file as a shader of its own, which it is if it has a main function."""
        folders = tuple(str(folder.absolute()) for folder in self.folders)
        given = dict(defines) | dict(self.defines)
        return Shader(str(self.file.absolute()), tuple(given.items()), (), folders, debug=True)
