"""The command line. Commands import the harness when they run, so that --help is quick."""

import io
import signal
import sys
from pathlib import Path
from typing import Any

import click

from harness.errors import CoopcheckError

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            ctx.exit(super().invoke(ctx))
        except CoopcheckError as error:
            click.echo(f"coopcheck: {error}", err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


offline_option = click.option("--offline", is_flag=True, help="Never install anything.")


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


def _is_offline(given: bool) -> bool:
    """The flag may stand before the command or after it."""
    return given or bool(click.get_current_context().find_root().params["offline"])


@coopcheck.command()
@offline_option
def devices(offline: bool) -> int:
    """Show each device's driver, shapes and features, and the paths it can run."""
    from harness.commands.devices import devices

    return devices(offline=_is_offline(offline))


@coopcheck.command()
@click.argument("paths", metavar="[CASE_FILE_OR_FOLDER]...", nargs=-1, type=Path)
@click.option(
    "-k",
    "patterns",
    metavar="PATTERN",
    multiple=True,
    help="Only ids that contain this; * and ? are wildcards. May be repeated.",
)
@click.option("--device", metavar="NAME_OR_INDEX", help="Default: a GPU, or else lavapipe.")
@click.option(
    "--seed", metavar="N", type=click.IntRange(0, 2**32 - 1), default=0, help="Default: 0."
)
@click.option("--json", "json_path", metavar="FILE", type=Path, help="Write the results here.")
@click.option("--validate", is_flag=True, help="Run under the Khronos validation layer.")
@click.option(
    "--require",
    type=click.Choice(["hardware"], case_sensitive=False),
    help="Exit 125 if any case's hardware path cannot run.",
)
@click.option("--list", "list_only", is_flag=True, help="Print the ids and run nothing.")
@click.option(
    "--workers", metavar="N", type=click.IntRange(1, 256), help="Default: one per core, up to 4."
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    default=60,
    help="For one call into the driver. Default: 60.",
)
@offline_option
def run(list_only: bool, offline: bool, **options: Any) -> int:
    """Check cases against numpy and a software shader. Default: the built-in suite."""
    from harness.commands.run import list_cases, run

    if list_only:
        return list_cases(paths=options["paths"], patterns=options["patterns"])
    return run(offline=_is_offline(offline), **options)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a CI's cancel keeps results too
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows is not UTF-8
    coopcheck(prog_name="coopcheck")


if __name__ == "__main__":
    main()
