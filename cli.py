"""The command line. Commands import the harness when they run, so that --help is quick."""

import io
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from harness.errors import CoopcheckError

INTERRUPTED = 130
Command = Callable[..., int]


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            ctx.exit(super().invoke(ctx))
        except CoopcheckError as error:
            click.echo(f"coopcheck: {error}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


def _integers(
    name: str, metavar: str, text: str, low: int = 0, high: int = 2**32 - 1, **settings: Any
) -> Callable[[Command], Command]:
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
    "--offline", is_flag=True, callback=_inherit_offline, help="Never install anything."
)
seconds_type = click.FloatRange(0, 10**7, min_open=True)


def testing_options(command: Command) -> Command:
    """The fields of harness.commands.testing.Options."""
    options = [
        click.option("--device", metavar="NAME_OR_INDEX", help="Default: a GPU, or else lavapipe."),
        click.option(
            "--seed", metavar="N", type=click.IntRange(0, 2**32 - 1), default=0, help="Default: 0."
        ),
        click.option("--json", "json_path", metavar="FILE", type=Path, help="Write results here."),
        click.option("--validate", is_flag=True, help="Run under the Khronos validation layer."),
        click.option(
            "--require",
            type=click.Choice(["hardware"], case_sensitive=False),
            help="Exit 125 if any case's hardware path cannot run.",
        ),
        click.option(
            "--workers", metavar="N", type=click.IntRange(1, 256), help="Processes to use."
        ),
        click.option(
            "--timeout",
            metavar="SECONDS",
            type=seconds_type,
            default=60,
            help="For one call into the driver. Default: 60.",
        ),
        offline_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="coopcheck")
@offline_option
def coopcheck(offline: bool) -> None:
    """This matrix shader gives wrong numbers: is it my code or the driver, and where?

    \b
    Exit codes:
      0    every case ended as expected
      1    a finding
      2    bad input
      125  nothing could be tested
    """


@coopcheck.command()
@offline_option
def devices(offline: bool) -> int:
    """Show each device's driver, shapes and features, and the paths it can run."""
    from harness.commands.devices import devices

    return devices(offline=offline)


@coopcheck.command()
@click.argument("paths", metavar="[CASE_FILE_OR_FOLDER]...", nargs=-1, type=Path)
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only ids that contain this; * and ? are wildcards. May be repeated.",
)
@click.option("--list", "list_only", is_flag=True, help="Print the ids and run nothing.")
@click.option("--run-invalid", is_flag=True, help="Probe invalid layouts; this reads no memory.")
@testing_options
def run(
    paths: list[Path], patterns: list[str], list_only: bool, run_invalid: bool, **options: Any
) -> int:
    """Check cases against numpy and a software shader. Default: the built-in suite."""
    from harness.commands.run import list_cases, run
    from harness.commands.testing import Options

    if list_only:
        return list_cases(paths, patterns)
    return run(paths, patterns, run_invalid, Options(**options))


@coopcheck.command()
@click.option("--seconds", metavar="N", type=seconds_type, default=30, help="Default: 30.")
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    type=Path,
    default="fuzz-failures",
    help="Where failures are saved as case files. Default: fuzz-failures.",
)
@testing_options
def fuzz(seconds: float, output: Path, **options: Any) -> int:
    """Check random legal tensor layouts and views."""
    from harness.commands.fuzz import fuzz
    from harness.commands.testing import Options

    return fuzz(seconds, output, Options(**options))


def _macro(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*(\(.*\))?", name):
        raise click.BadParameter("expected NAME or NAME=VALUE")
    return name, value if equals else "1"


@coopcheck.command()
@click.argument("file", type=Path)
@click.option(
    "--format", "format_name", metavar="NAME", required=True, help="Such as Q4_K, or all."
)
@click.option("--function", metavar="NAME", help="Needed only if several could be the callback.")
@click.option("-I", "folders", metavar="DIR", type=Path, multiple=True, help="For #include.")
@click.option("-D", "defines", metavar="NAME=VALUE", type=_macro, multiple=True, help="A macro.")
@click.option(
    "--layout",
    "order",
    type=click.Choice(["row-major", "k-major"], case_sensitive=False),
    default="row-major",
    help="k-major: K blocks first, loaded through a transposed view.",
)
@click.option("--reference", metavar="FILE.py[:FUNCTION]", help="Decodes a format of your own.")
@click.option("--block-bytes", metavar="N", type=click.IntRange(1, 1024), help="With --reference.")
@click.option("--block-values", metavar="N", type=click.IntRange(1, 1024), help="With --reference.")
@click.option("--gguf", "model", metavar="MODEL", type=Path, help="Also check these real weights.")
@click.option(
    "--tensor", "tensors", metavar="GLOB", default="*", help="Which of them. Default: all."
)
@click.option(
    "--skip-broken", is_flag=True, help="Exit 125 if FILE does not compile, for git bisect."
)
@click.option("--watch", is_flag=True, help="Check again whenever a source file is saved.")
@testing_options
def decode(watch: bool, **options: Any) -> int:
    """Check your own decode callback, and name the field that it gets wrong."""
    from harness.callback.subject import Reference, Subject
    from harness.commands.decode import Decode
    from harness.commands.testing import Options

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    reference = Reference.parse(*take("reference", "block_bytes", "block_values").values())
    stated = take("file", "format_name", "function", "folders", "defines", "order")
    how = take("model", "tensors", "skip_broken")
    command = Decode(Subject(reference=reference, **stated), Options(**options), **how)
    return command.watch() if watch else command.once()


@coopcheck.command()
@_integers("--matrix", "ROWSxCOLS", "Each up to 1024.", low=1, high=1024, required=True)
@_integers("--dims", "N,...", "The tensor's dimensions, in elements.", required=True)
@_integers("--block", "N,...", "Block size. Default: 1 on each axis.")
@click.option("--block-after-dims", is_flag=True, help="Set the block size after the dimensions.")
@_integers("--strides", "N,...", "In blocks. Default: packed.")
@_integers("--offset", "N,...", "Of the slice. Default: 0.", low=-(2**31), high=2**31 - 1)
@_integers("--span", "N,...", "Of the slice. Default: the dimensions.")
@click.option(
    "--clamp",
    type=click.Choice(["undefined", "constant", "edge", "repeat", "mirror"], case_sensitive=False),
    default="undefined",
)
@_integers("--permute", "N,...", "The view's order of axes; 1,0 transposes.")
@_integers("--view-dims", "N,...", "The view's own dimensions.")
@_integers("--view-strides", "N,...", "The view's strides, through the flattened slice.")
@_integers("--clip", "ROW,ROWS,COL,COLS", "The part of the matrix that takes part.")
@click.option("--store", is_flag=True, help="A store instead of a load.")
@_integers("--at", "ROW,COL", "Show each step for this element.")
@click.option("--json", "as_json", is_flag=True, help="Print nested lists.")
def layout(at: tuple[int, int] | None, as_json: bool, **setters: Any) -> int:
    """Show which element or block each matrix element reads. Needs no device."""
    from harness.addressing.access import Access
    from harness.commands.layout import layout

    return layout(Access(**setters), at, as_json)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a CI's cancel keeps results too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows is not UTF-8
    coopcheck(prog_name="coopcheck")


if __name__ == "__main__":
    main()
