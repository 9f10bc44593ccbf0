"""Seeds faults in a real program, and scores `coopcheck diff` on them. Linux only.

    python benchmarks/seeded_divergences.py FOLDER COUNT NAME=VALUE,... -- PROGRAM [ARGS]...

The program is recorded as it is, and with the given environment variables, which should make it use
other kernels. Each seed puts one fault into one of those two, at random. Every second seed is
compared with the run that has the other kernels. Captures stay in FOLDER, and are used again.

A seed counts if the program still ends, the faulty dispatch's output is off by at least 5%, and the
fault reaches a final result. That is decided against the healthy run with the same kernels, whose
dispatches are known to correspond one to one.
"""

import os
import random
import shutil
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from coopcheck.compare.captures import compare
from coopcheck.compare.steps import CapturedRun, RunStep
from coopcheck.compare.values import error_between

ROOT = Path(__file__).parent.parent
KINDS = ("shader", "push", "grid", "shader", "push", "range", "shader", "order")
DIFFERENCES = {"push": "push-constant"}
# OpIAdd becomes OpISub, OpIMul OpIAdd, OpFAdd OpFSub, OpFSub OpFAdd, and OpFMul OpFAdd.
WRONG_OPCODES = {128: 130, 132: 128, 129: 131, 131: 129, 133: 129}
NOTICEABLE = 0.05


def recorded(folder: Path, program: list[str], variables: list[str]) -> CapturedRun | None:
    if not folder.exists():
        options = ["-o", str(folder), "--all", "--no-check", "--stop-after", "200"]
        command = [sys.executable, str(ROOT / "cli.py"), "capture", *options, "--", "env"]
        subprocess.run([*command, *variables, *program], capture_output=True, check=False)
    run = CapturedRun(folder)
    return run if run.index.ending and not run.index.ending.status else None


def drawn(kind: str, run: CapturedRun, rng: random.Random) -> tuple[RunStep, str] | None:
    """The dispatch that a fault strikes first, and the fault as seed_fault.cpp takes it."""
    step = rng.choice(run.steps[:-1])
    assert step.record
    target = step.index
    if kind == "push":
        push = bytes.fromhex(step.record.push)
        member = rng.choice(step.shader.push)
        [old] = struct.unpack_from("I", push, member.place)
        # A float is halved through its exponent. Smaller integers keep accesses inside buffers.
        place, value = member.place // 4, old - (1 << 23) if member.scalar == "f32" else old // 2
        if old < 2:
            return None
    elif kind == "grid":
        place = rng.randrange(3)
        if not (value := step.record.groups[place] // 2):
            return None
    elif kind == "range":
        place, value = rng.choice(step.ports).key[1], 256
    elif kind == "order":
        place, value = 0, 0
    else:
        step = rng.choice(list({s.record.spirv: s for s in run.steps[::-1] if s.record}.values()))
        assert step.record
        words = np.frombuffer(run.store.read(step.record.spirv), np.uint32).tolist()
        if not (places := [at for at in _starts(words) if words[at] & 0xFFFF in WRONG_OPCODES]):
            return None
        target, place = 4 * len(words), rng.choice(places)
        value = words[place] & ~0xFFFF | WRONG_OPCODES[words[place] & 0xFFFF]
    return step, f"{kind} {target} {place} {value}"


def _starts(words: list[int]) -> Iterator[int]:
    at = 5
    while at < len(words):
        yield at
        at += words[at] >> 16


def first_wrong(kind: str, seeded: RunStep, good: CapturedRun, bad: CapturedRun) -> RunStep | None:
    """The dispatch that `diff` should name, if the seed counts."""
    steps = list(good.steps)
    if kind == "order":
        steps.insert(seeded.index + 1, steps.pop(seeded.index))
    if [step.name for step in steps] != [step.name for step in bad.steps]:
        return None
    errors, reaches_result = [], False
    for ours, theirs in zip(bad.steps, steps, strict=True):
        ports = {port.key: port for port in ours.ports}
        errors.append(0.0)
        for output in theirs.outputs:
            if port := ports.get(output.port.key):
                old, new = (
                    good.values_of(output.port, output.scalar, output.capacity),
                    bad.values_of(port, output.scalar, port.size),
                )
                errors[-1] = max(errors[-1], error_between(old, new))
        reaches_result |= errors[-1] > 1e-3 and not any(o.consumers for o in theirs.outputs)
    index = seeded.index
    if kind in ("shader", "order"):
        index = next((at for at, error in enumerate(errors) if error), 0)
    is_noticeable = errors[index] >= NOTICEABLE or (kind == "range" and max(errors) >= NOTICEABLE)
    return bad.steps[index] if is_noticeable and reaches_result else None


def main(folder: Path, wanted: int, variables: list[str], program: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    library = folder.resolve() / "seed_fault.so"
    build = ["-std=c++17", "-shared", "-fPIC", f"-I{sys.prefix}/include", "-o", str(library)]
    subprocess.run(["c++", str(Path(__file__).with_name("seed_fault.cpp")), *build], check=True)
    variants = [[], variables]
    healthy = [recorded(folder / f"healthy-{n}", program, own) for n, own in enumerate(variants)]
    score = Counter[str]()
    for seed in range(wanted):
        rng = random.Random(seed + int(os.getenv("FIRST_SEED", "0")))
        kind, variant, is_across = KINDS[seed // 2 % len(KINDS)], rng.randrange(2), seed % 2
        good = healthy[variant]
        assert good, "the program fails as it is"
        for seeded, fault in islice(filter(None, (drawn(kind, good, rng) for _ in count())), 30):
            place = folder / f"{variant} {fault}"
            if (useless := place.with_suffix(".useless")).exists():
                continue
            preload = [f"LD_PRELOAD={library}", f"SEEDED_FAULT={fault}"]
            bad = recorded(place, program, [*variants[variant], *preload])
            if bad and (truth := first_wrong(kind, seeded, good, bad)):
                break
            shutil.rmtree(place)
            useless.touch()
        else:
            continue
        found = compare(folder / f"healthy-{variant ^ is_across}", place).divergence
        has_dispatch = bool(found and found.new == truth.entry.id)
        cause = found.differences[0] if found else None
        has_cause = bool(has_dispatch and cause and cause.kind == DIFFERENCES.get(kind, kind))
        group = "other kernels" if is_across else "same kernels"
        score.update({f"{group}: seeds": 1, f"{group}: dispatch": has_dispatch})
        score.update({f"{group}: difference": has_cause})
        mark = "right" if has_cause else "other cause" if has_dispatch else "MISSED"
        print(
            f"{mark:12}{place.name:32}{group:15}{truth.entry.id}:",
            found and found.new,
            cause,
            flush=True,
        )
    print(dict(score))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3].split(","), sys.argv[5:])
