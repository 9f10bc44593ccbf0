"""The command line. Commands import the rest when they run, so that --help is quick."""

import gc
import os
import signal
from pathlib import Path
from typing import Any

import click

from coopcheck.base import streams
from coopcheck.base.errors import CoopcheckError
from coopcheck.base.text import printable
from coopcheck.commands.options import (
    DRIVER,
    allow_python_option,
    as_device_option,
    checking_options,
    device_options,
    html_option,
    integers,
    interpreter_options,
    offline_option,
    parse_constant,
    parse_shard,
    sarif_option,
    seconds_type,
    source_options,
    take_testing,
    testing_options,
)

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            ctx.exit(super().invoke(ctx))
        except CoopcheckError as error:
            click.echo(printable(f"coopcheck: {error}"), err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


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
@click.option(
    "--json", "json_path", metavar="FILE", type=Path, help="Save the devices here, for --as-device."
)
@as_device_option
@offline_option
def devices(**options: Any) -> int:
    """Show each device's driver, shapes and features, and the paths it can run."""
    from coopcheck.commands.devices import devices

    return devices(**options)


@coopcheck.command()
@click.argument("paths", metavar="[CASE_FILE_OR_FOLDER]...", nargs=-1, type=Path)
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only ids that contain this; * and ? are wildcards. May be repeated.",
)
@click.option(
    "--suite",
    type=click.Choice(["default", "full"], case_sensitive=False),
    default="default",
    help="full adds the cases that take long.",
)
@click.option("--list", "list_only", is_flag=True, help="Print the ids and run nothing.")
@click.option("--run-invalid", is_flag=True, help="Probe invalid layouts; this reads no memory.")
@click.option("--driver", "drivers", metavar=DRIVER, multiple=True, help="Several are compared.")
@click.option(
    "--baseline",
    "baselines",
    metavar="FILE",
    type=Path,
    multiple=True,
    help="Fail only on what is new.",
)
@click.option("--shard", metavar="I/N", type=parse_shard, default="1/1", help="Run one part of N.")
@click.option("--repeat", metavar="N", type=click.IntRange(1), default=1, help="To hunt races.")
@click.option("--resume", is_flag=True, help="Go on with the run that was writing --json FILE.")
@click.option(
    "--watch", is_flag=True, help="Check again whenever a file that a case reads is saved."
)
@click.option(
    "--cluster", metavar="ADDRESS", help="Send the interpreter's work to this Dask scheduler."
)
@allow_python_option
@interpreter_options
@testing_options
def run(list_only: bool, **options: Any) -> int:
    """Check cases against numpy and a software shader. Default: the built-in suite."""
    # Workers do the arithmetic. Here, numpy's threads would only spin while they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from coopcheck.commands.run import RunCommand

    testing = take_testing(options)
    command = RunCommand(**options)
    return command.list_ids() if list_only else command.run(testing)


@coopcheck.command(context_settings={"allow_interspersed_args": False})
@click.argument(
    "program", metavar="-- PROGRAM [ARGS]...", nargs=-1, required=True, type=click.UNPROCESSED
)
@click.option(
    "-o",
    "--output",
    "folder",
    metavar="DIR",
    type=Path,
    required=True,
    help="A new folder. It will hold the program's shaders, weights and data.",
)
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only dispatches whose shader or label contains this; * and ? are wildcards.",
)
@click.option(
    "--first",
    metavar="N",
    type=click.IntRange(1),
    help="Take only this many dispatches of each pipeline and shape.",
)
@click.option("--all", "everything", is_flag=True, help="Take every dispatch, as is the default.")
@click.option(
    "--range", "span", metavar="FIRST-LAST", help="Take only the dispatches with such numbers."
)
@click.option(
    "--max-size",
    metavar="SIZE",
    default="4GiB",
    help="Beyond this, drop the inputs of dispatches that passed. Default: 4GiB.",
)
@click.option(
    "--stop-after",
    metavar="SECONDS",
    type=seconds_type,
    help="End a program that is still running then.",
)
@click.option("--stop-at-first", is_flag=True, help="End the program at the first wrong value.")
@click.option(
    "--baseline",
    "baselines",
    metavar="FILE",
    type=Path,
    multiple=True,
    help="Fail only on what is new since these results.",
)
@click.option("--no-check", is_flag=True, help="Only record.")
@click.option("--driver", metavar=DRIVER, help="For the program. Default: the installed drivers.")
@interpreter_options
@testing_options
def capture(**options: Any) -> int:
    """Run a program, judge each of its dispatches, and find the first bad one."""
    from coopcheck.commands.capture import CaptureCommand

    testing = take_testing(options)
    return CaptureCommand(**options).run(testing)


@coopcheck.command()
@click.argument("results", metavar="RESULTS.json|CAPTURE", type=Path)
@click.argument("case_id")
@click.option(
    "--at",
    metavar="[BUFFER:]INDEX",
    help="Such as 17, 2,5 or y:17. Default: the first wrong element.",
)
@allow_python_option
@offline_option
def why(**options: Any) -> int:
    """Show how one element was computed, line by line, back to the inputs."""
    from coopcheck.commands.why import why

    return why(**options)


@coopcheck.command()
@click.argument("paths", metavar="OLD NEW [MORE]...", nargs=-1, required=True, type=Path)
@click.option(
    "--json", "json_path", metavar="FILE", type=Path, help="Write the comparison of captures here."
)
@html_option
@click.option("--all", "all_ids", is_flag=True, help="List every id, not ten of each kind.")
def diff(**options: Any) -> int:
    """Find where two captures part, or show what changed between result files.

    Give two capture folders, or the JSON results of two or more runs. The shards of a run are
    taken together.
    """
    from coopcheck.commands.diff import diff

    return diff(**options)


@coopcheck.command()
@click.argument("results", metavar="RESULTS.json", type=Path)
@click.argument("case_id")
@click.option(
    "-o", "--output", "folder", metavar="DIR", type=Path, required=True, help="A new folder."
)
@click.option("--driver", metavar=DRIVER, help="Default: the installed drivers.")
@click.option(
    "--seconds",
    metavar="N",
    type=seconds_type,
    default=600,
    help="For shrinking a whole shader. Default: 600.",
)
@allow_python_option
@device_options
def repro(**options: Any) -> int:
    """Shrink a failure, and write it as a C++ program with a report."""
    from coopcheck.commands.repro import repro

    testing = take_testing(options)
    return repro(options=testing, **options)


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
    from coopcheck.commands.fuzz import fuzz

    return fuzz(seconds, output, take_testing(options))


@coopcheck.command()
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only benchmarks whose id contains this, such as khr or decode/. May be repeated.",
)
@integers("--size", "MxNxK", "Default: sizes that suit the type of device.", low=16, high=2**16)
@checking_options
@device_options
def bench(patterns: tuple[str, ...], size: tuple[int, int, int] | None, **options: Any) -> int:
    """Tune, verify and time the plain, KHR, NV2 and quantized GEMMs."""
    from coopcheck.commands.bench import bench

    return bench(patterns, size, take_testing(options))


@coopcheck.command()
@click.argument("file", metavar="SHADER", type=Path)
@click.option("--entry", metavar="NAME", help="Needed only if there are several.")
@source_options
@click.option(
    "--spec",
    "constants",
    metavar="ID=VALUE",
    type=parse_constant,
    multiple=True,
    help="A specialization constant.",
)
@click.option(
    "--device",
    metavar="[NAME_OR_INDEX]",
    is_flag=False,
    flag_value="",
    help="Also check shapes and types against this device, or the default one.",
)
@as_device_option
@sarif_option
@offline_option
def lint(**options: Any) -> int:
    """Find misused tensor layouts in a whole GLSL or SPIR-V shader. Needs no device."""
    from coopcheck.commands.lint import lint

    testing = take_testing(options)
    return lint(options=testing, **options)


@coopcheck.command()
@click.argument("source", metavar="SHADER|CAPTURE", type=Path)
@click.argument("case_id", required=False)
@click.option(
    "-o",
    "--output",
    metavar="FILE.toml",
    type=Path,
    help="A captured dispatch needs it: its data goes beside it.",
)
@click.option(
    "--shader", metavar="FILE", type=Path, help="In place of a captured dispatch's own SPIR-V."
)
@click.option("--entry", metavar="NAME", help="Needed only if there are several.")
@source_options
@offline_option
def init(**options: Any) -> int:
    """Write a case file from a shader's declarations, or from a captured dispatch."""
    from coopcheck.commands.init import Init

    return Init(**options).run()


@coopcheck.command()
@click.argument("file", type=Path)
@click.option(
    "--format", "format_name", metavar="NAME", required=True, help="Such as Q4_K, or all."
)
@click.option("--function", metavar="NAME", help="Needed only if several could be the callback.")
@source_options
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
@interpreter_options
@testing_options
def decode(watch: bool, **options: Any) -> int:
    """Check your own dequantizing code, and name the field that it gets wrong."""
    from coopcheck.commands.decode import DecodeCommand
    from coopcheck.decode.source import DecodeSource, Reference

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names}

    reference = Reference.parse(*take("reference", "block_bytes", "block_values").values())
    stated = take("file", "format_name", "function", "folders", "defines", "order")
    how = take("model", "tensors", "skip_broken")
    command = DecodeCommand(
        DecodeSource(reference=reference, **stated), take_testing(options), **how
    )
    return command.watch() if watch else command.once()


@coopcheck.command()
@integers("--matrix", "ROWSxCOLS", "Each up to 1024.", low=1, high=1024, required=True)
@integers("--dims", "N,...", "The tensor's dimensions, in elements.", required=True)
@integers("--block", "N,...", "Block size. Default: 1 on each axis.")
@click.option("--block-after-dims", is_flag=True, help="Set the block size after the dimensions.")
@integers("--strides", "N,...", "In blocks. Default: packed.")
@integers("--offset", "N,...", "Of the slice. Default: 0.", low=-(2**31), high=2**31 - 1)
@integers("--span", "N,...", "Of the slice. Default: the dimensions.")
@click.option(
    "--clamp",
    type=click.Choice(["undefined", "constant", "edge", "repeat", "mirror"], case_sensitive=False),
    default="undefined",
)
@integers("--permute", "N,...", "The view's order of axes; 1,0 transposes.")
@integers("--view-dims", "N,...", "The view's own dimensions.")
@integers("--view-strides", "N,...", "The view's strides, through the flattened slice.")
@integers("--clip", "ROW,ROWS,COL,COLS", "The part of the matrix that takes part.")
@click.option("--store", is_flag=True, help="A store instead of a load.")
@integers("--at", "ROW,COL", "Show each step for this element.")
@click.option("--json", "as_json", is_flag=True, help="Print nested lists.")
def layout(at: tuple[int, int] | None, as_json: bool, **setters: Any) -> int:
    """Show which element or block each matrix element reads. Needs no device."""
    from coopcheck.commands.layout import layout
    from coopcheck.numerics.addressing.access import Access

    return layout(Access(**setters), at, as_json)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a CI's cancel keeps results too
    try:
        with streams.guarded():
            coopcheck(prog_name="coopcheck")
    finally:
        gc.freeze()  # so that Python does not search all objects for cycles just to exit


if __name__ == "__main__":
    main()
