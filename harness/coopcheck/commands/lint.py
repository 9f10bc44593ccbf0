"""`coopcheck lint` checks a shader without running it. The analysis is done in a worker."""

import os
from collections.abc import Sequence
from pathlib import Path

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.resources import SHADERS
from coopcheck.base.toolchain import cache, conda, locations
from coopcheck.base.workers.pool import Loss, run_task
from coopcheck.base.workers.process import Launch
from coopcheck.commands import notify
from coopcheck.commands.lint_task import Lint
from coopcheck.commands.testing import Options, open_target
from coopcheck.engines.vulkan.survey import COMPILER
from coopcheck.lint.analysis import Analysis
from coopcheck.lint.finding import Severity
from coopcheck.model.jobs import Shader
from coopcheck.reports import lint_view
from coopcheck.reports.files import check_not_inputs, check_writable, write_file
from coopcheck.reports.sarif import as_sarif
from coopcheck.reports.terminal import show
from coopcheck.spirv.reader import crashed_on
from coopcheck.spirv.sources import reachable_sources
from coopcheck.spirv.specialize import Value

NEEDS = f"{COMPILER}; the shared library of SPIRV-Tools 2024.4 or later"


def lint(
    file: Path,
    folders: Sequence[Path],
    defines: Sequence[tuple[str, str]],
    constants: Sequence[tuple[str, str]],
    options: Options,
    entry: str | None = None,
) -> int:
    for folder in folders:
        if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on an over-long name)
            raise BadInputError(f"-I {folder}: no such folder")
    if options.sarif_path:
        check_writable(options.sarif_path)
        inputs = reachable_sources(file, list(map(str, folders)))
        stand_in = [Path(options.as_device)] if options.as_device else []
        check_not_inputs([options.sarif_path], [*inputs, *stand_in])
    searched = tuple(map(str, (*folders, SHADERS)))
    shader = Shader(str(file), tuple(defines), folders=searched, debug=True, entry=entry)
    values = tuple((key, _value(key, text)) for key, text in constants)
    has_device = options.device is not None or options.as_device
    device = open_target(options).setup.info if has_device else None
    task = Lint(shader, values, device)

    analysis = _analyse(task)
    can_install = not (options.offline or cache.is_installed())
    if not analysis and can_install and (client := conda.find_client()):
        notify(f"Not found: {NEEDS}. Installing from conda-forge into {cache.prefix()}")
        cache.install(client)
        analysis = _analyse(task)
    if not analysis:
        raise NothingTestedError(f"lint needs {NEEDS}. The Vulkan SDK and conda-forge have both.")
    if options.sarif_path:
        write_file(options.sarif_path, as_sarif(lint_view.findings(analysis)))
    show(lint_view.report(analysis))
    return int(any(finding.severity == Severity.ERROR for finding in analysis.findings))


def _analyse(task: Lint) -> Analysis | None:
    launch = Launch(libraries=locations.preloads(validate=False))
    for compiler in locations.compilers():  # a process for each: one that is too old stays loaded
        outcome = run_task(task, compiler, launch, timeout=0)
        if isinstance(outcome, Loss) and outcome.label:
            raise crashed_on(task.shader.file, outcome.cause, outcome.label)
        if isinstance(outcome, Analysis):
            return outcome
    return None


def _value(key: str, text: str) -> Value:
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    try:
        is_whole = "x" in word or word.lstrip("+-").removesuffix("u").isdecimal()
        return int(word.removesuffix("u"), 16 if "x" in word else 10) if is_whole else float(word)
    except ValueError as error:
        raise BadInputError(f"--spec {key}={text}: expected a number, true or false") from error
