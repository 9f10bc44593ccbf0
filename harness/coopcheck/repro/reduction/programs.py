"""Runs spirv-opt and spirv-reduce, if they are installed."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from coopcheck.base.toolchain import locations

_SWEEP = ("--eliminate-dead-branches", "--merge-blocks", "--eliminate-dead-code-aggressive")
_FOLD = ("--ssa-rewrite", "--ccp", "--simplify-instructions", "--redundancy-elimination")
_FLATTEN = (
    *("--eliminate-dead-branches", "--merge-return", "--inline-entry-points-exhaustive"),
    *("--eliminate-dead-functions", "--private-to-local", "--scalar-replacement=0"),
)
# What follows each edit. The search takes the first that keeps the fault.
TIDYINGS = (
    (*_FLATTEN, *_FOLD, *_SWEEP, *_FOLD, *_SWEEP),
    (*_FOLD, *_SWEEP),
    _SWEEP,
    (),
)
TRIM = ("--trim-capabilities", "--compact-ids")

# spirv-reduce starts this for each candidate. It inherits our pipes, and so can simply ask us.
_ASK = "import sys; print('?', sys.argv[1], flush=True); sys.exit(input() != 'yes')"


def optimised(spirv: bytes, passes: Sequence[str]) -> bytes | None:
    """Returns None if spirv-opt is missing, or finds the module invalid."""
    if not passes:
        return spirv
    if not (program := locations.spirv_program("spirv-opt")):
        return None
    command = [program, "--target-env=vulkan1.3", "--scalar-block-layout", *passes, "-", "-o", "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    # It would otherwise claim the target's version for an older module.
    return None if done.returncode else done.stdout[:4] + spirv[4:8] + done.stdout[8:]


def spirv_reduce(spirv: bytes, is_interesting: Callable[[bytes], bool]) -> None:
    """The test sees each candidate, so it is the one to keep the best."""
    if not (program := locations.spirv_program("spirv-reduce")):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.spv").write_bytes(spirv)
        (folder / "ask.py").write_text(_ASK)
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join  # it goes through a shell
        test = join([sys.executable, "-I", "-S", "ask.py"])
        command = [
            program,
            "--scalar-block-layout",
            "--step-limit=100000",
            "in.spv",
            "-o",
            "out.spv",
        ]
        with subprocess.Popen(
            [*command, "--", test],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            assert process.stdin
            assert process.stdout
            try:
                for line in process.stdout:
                    if line.startswith("? "):
                        candidate = folder / line[2:].strip()
                        answer = is_interesting(candidate.read_bytes())
                        candidate.unlink()
                        print("yes" if answer else "no", file=process.stdin, flush=True)
            finally:
                process.kill()
