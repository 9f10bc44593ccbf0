"""Ways to drive coopcheck that several test files share."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from coopcheck.cases.kinds import KINDS
from coopcheck.model.case import Case
from coopcheck.runner.runner import Runner

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, str(ROOT / "cli.py")]


def coopcheck(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | environment,
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_to_json(folder, *arguments, command="run", **environment):
    """The finished process, and its cases by id."""
    path = folder / "results.json"
    done = coopcheck(command, *arguments, "--device", "lavapipe", "--json", path, **environment)
    assert path.exists(), done.stderr
    return done, {case["id"]: case for case in json.loads(path.read_text("utf-8"))["cases"]}


def make_case(kind, id="", **parameters):
    return Case(id or f"{kind}/test", msgspec.convert(parameters, KINDS[kind]))


def run_one(case, target, **setup):
    target = replace(target, setup=msgspec.structs.replace(target.setup, **setup))
    [result] = Runner(target).run([case])
    return result


def with_tests_importable(launch):
    """Lets a worker run a task that is defined in this folder."""
    path = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(ROOT)]))
    return replace(launch, environment=launch.environment | {"PYTHONPATH": path})


def start_heeding_ctrl_c(command):
    """A shell starts a job in the background with Ctrl-C ignored, and children inherit that."""
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed)
