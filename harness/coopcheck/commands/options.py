"""The options that commands share, and their parsers. It imports little, for a quick --help."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from coopcheck.commands.testing import Options

ClickFunction = Callable[..., int]


def integers(
    name: str, metavar: str, text: str, low: int = 0, high: int = 2**32 - 1, **settings: Any
) -> Callable[[ClickFunction], ClickFunction]:
    """An option such as 64,512 or 32x32. A metavar without dots fixes how many values it takes."""
    count = None if "..." in metavar else len(re.split("[,x]", metavar))

    def parse(given: str) -> tuple[int, ...]:
        parts = re.split("[,xX]", given)
        if count not in (None, len(parts)):
            raise click.BadParameter(f"expected {metavar}")
        return tuple(click.IntRange(low, high)(part) for part in parts)

    return click.option(name, metavar=metavar, type=parse, help=text, **settings)


def _inherit_offline(ctx: click.Context, _: click.Parameter, given: bool) -> bool:
    """The flag may stand before the command or after it."""
    return given or bool(ctx.find_root().params.get("offline"))


offline_option = click.option(
    "--offline",
    is_flag=True,
    callback=_inherit_offline,
    help="Do not install a missing compiler or driver.",
)
allow_python_option = click.option(
    "--allow-python",
    is_flag=True,
    help="Run the Python files that a case names, even if the case comes from a folder or from a "
    "result file. Give this only for files that you trust.",
)
seconds_type = click.FloatRange(0, 10**7, min_open=True)


def _together(
    *options: Callable[[ClickFunction], ClickFunction],
) -> Callable[[ClickFunction], ClickFunction]:
    """One decorator that adds all these options, in this order."""

    def add_all(command: ClickFunction) -> ClickFunction:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def take_testing(options: dict[str, Any]) -> "Options":
    """Takes the fields of Options out of a command's options."""
    from coopcheck.commands.testing import Options

    return Options(**{n: options.pop(n) for n in Options.__dataclass_fields__ if n in options})


entry_option = click.option(
    "--entry", metavar="NAME", help="Name the entry point, if the shader has several."
)
html_option = click.option(
    "--html",
    "html_path",
    metavar="FILE",
    type=Path,
    help="Write the report to this file, as a web page.",
)
sarif_option = click.option(
    "--sarif",
    "sarif_path",
    metavar="FILE",
    type=Path,
    help="Write the findings to this file, as SARIF.",
)
as_device_option = click.option(
    "--as-device",
    metavar="NAME_OR_FILE",
    help="Let the interpreter stand in for a device that you do not have. Give a name that "
    "`devices` lists, or a file that `devices --json` wrote.",
)
device_options = _together(
    click.option(
        "--device",
        metavar="NAME_OR_INDEX",
        help="Choose the device, by its index or by a part of its name. The default is a GPU, or "
        "else lavapipe. The device `interpreter` needs no driver.",
    ),
    as_device_option,
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=seconds_type,
        default=60,
        help="Wait this long for one call into the driver. The default is 60.",
    ),
    offline_option,
)
checking_options = _together(
    click.option(
        "--seed",
        metavar="N",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        help="Seed the generated data with this number. The default is 0.",
    ),
    click.option(
        "--json",
        "json_path",
        metavar="FILE",
        type=Path,
        help="Write the results to this file, as JSON.",
    ),
    click.option(
        "--junit",
        "junit_path",
        metavar="FILE",
        type=Path,
        help="Write the results to this file, as JUnit XML.",
    ),
    html_option,
    sarif_option,
    click.option(
        "-v",
        "--verbose",
        is_flag=True,
        help="Show every warning in full, and why each path did not run.",
    ),
    click.option("--validate", is_flag=True, help="Run under the Khronos validation layer."),
    click.option(
        "--require",
        type=click.Choice(["hardware"], case_sensitive=False),
        help="Exit with 125 if the device cannot run the hardware path of some case.",
    ),
)
testing_options = _together(
    checking_options,
    click.option(
        "--workers",
        metavar="N",
        type=click.IntRange(1, 256),
        help="Use this many worker processes. The default is one for each core, up to 16.",
    ),
    device_options,
)


def _subgroup_sizes(given: str) -> tuple[int, ...]:
    sizes = [str(2**power) for power in range(2, 8)]
    return tuple(int(click.Choice(sizes)(part.strip())) for part in given.split(","))


def _rule(given: str) -> str:
    from coopcheck.base.errors import ParameterError
    from coopcheck.model.options import parse_ignore

    try:
        return parse_ignore(given)
    except ParameterError as error:
        raise click.BadParameter(error.cause) from error


interpreter_options = _together(
    click.option(
        "--subgroup-size",
        "subgroup_sizes",
        metavar="N,...",
        type=_subgroup_sizes,
        help="Interpret the shader at each of these subgroup sizes, unless its case states one.",
    ),
    click.option(
        "--workgroups",
        type=click.Choice(["sample", "all"], case_sensitive=False),
        default="all",
        help="With sample, interpret only some workgroups of a large dispatch. The verdict is then "
        "at best partial. The default is all.",
    ),
    click.option(
        "--ignore",
        metavar="RULE[:PATTERN]",
        type=_rule,
        multiple=True,
        help="Turn the findings of this rule into notes. With a pattern, do so only in the shaders "
        "whose name matches.",
    ),
)
DRIVER = "ICD.json|lavapipe=VERSION"


def parse_shard(given: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", given)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter("expected I/N, with I from 1 to N")
    return int(found[1]), int(found[2])


def _macro(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", name):
        raise click.BadParameter("expected NAME or NAME=VALUE")
    return name, value if equals else "1"


def parse_constant(given: str) -> tuple[str, str]:
    name, _, value = given.partition("=")
    if not (name and value):
        raise click.BadParameter("expected ID=VALUE")
    return name, value


source_options = _together(
    click.option(
        "-I",
        "folders",
        metavar="DIR",
        type=Path,
        multiple=True,
        help="Search this folder for included files.",
    ),
    click.option(
        "-D",
        "defines",
        metavar="NAME=VALUE",
        type=_macro,
        multiple=True,
        help="Define a macro. In WGSL, set an override.",
    ),
)
