"""Real crashes, hangs and interrupts, on lavapipe."""

import json
import signal
import time

import psutil
import pytest

from tests import mutants
from tests.crashing import MISCOMPILED, SPIN, WILD
from tests.faulty_driver import environment
from tests.support import COMMAND, run_to_json, start_heeding_ctrl_c

HANG = '[[case]]\nname="hang"\nshader="spin.comp"\ntype="u8"\nm=512\nn=512\nk=1\n'
HEAD = 'kind="gemm"\nm=21\nn=19\nk=37\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, value in environment(MISCOMPILED).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "wild.comp").write_text(WILD)
    (tmp_path / "spin.comp").write_text(SPIN)
    return tmp_path


def test_each_failure_gets_its_verdict_while_the_other_cases_finish(folder):
    text = HEAD + '[[case]]\nname="before"\n[[case]]\nname="segfault"\nshader="wild.comp"\n' + HANG
    for mutant in mutants.ANY_DEVICE[:3]:
        (folder / f"{mutant.name}.comp").write_text(mutant.source())
        text += f'[[case]]\nname="{mutant.name}"\nshader="{mutant.name}.comp"\n'
    (folder / "mix.toml").write_text(text + '[[case]]\nname="after"\nk=[1, 2]\n')

    done, cases = run_to_json(folder, folder / "mix.toml", "--timeout", 5, "--workers", 1)

    assert done.returncode == 1
    outcomes = {
        i.removeprefix("gemm/mix/"): (
            case["verdict"],
            case["phase"] or [found["counts"] for found in case["disagreements"]],
        )
        for i, case in cases.items()
    }
    assert outcomes == {
        "before": ("pass", []),
        "segfault": ("crash", "dispatch"),
        "hang": ("timeout", "dispatch"),
        "one-wrong-element": ("shader-fault", [{"wrong value": 1}]),
        "last-column-not-stored": ("shader-fault", [{"never written": 21}]),
        "store-past-the-row": ("invalid", [{"wrote outside": 21}]),
        "after/k=1": ("pass", []),
        "after/k=2": ("pass", []),
    }
    assert cases["gemm/mix/segfault"]["stopped_in"] == "software authored"
    assert "segmentation fault" in cases["gemm/mix/segfault"]["diagnosis"]["summary"]


def test_a_lost_device_is_named(folder):
    (folder / "lost.toml").write_text(HEAD + HANG)
    # With this variable, Mesa declares the device lost when a wait takes too long.
    _, cases = run_to_json(folder, folder / "lost.toml", MESA_VK_MAX_TIMEOUT="1500")
    lost = cases["gemm/lost/hang"]
    assert (lost["verdict"], lost["phase"]) == ("crash", "device lost")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_no_broken_file(folder, number):
    marker = '[[case]]\nname="marker"\nshader="wild.comp"\n[[case]]\nname="fine"\n'
    (folder / "stop.toml").write_text(HEAD + marker + HANG)
    results = folder / "results.json"
    results.write_text('"earlier"')
    arguments = ["run", folder / "stop.toml", "--device=lavapipe", "--workers=1", "--json", results]
    with start_heeding_ctrl_c([*COMMAND, *arguments]) as process:
        next(line for line in process.stdout if line.startswith("crash"))
        workers = _wait_until_spinning(psutil.Process(process.pid))
        process.send_signal(number)
        rest = process.stdout.read()

    _, alive = psutil.wait_procs(workers, timeout=5)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    written = json.loads(results.read_text())
    if number == signal.SIGKILL:
        assert written == "earlier"
    else:
        assert process.returncode == 130
        assert [case["verdict"] for case in written["cases"]] == ["crash", "pass"]
        assert written["selected"] == 3
        assert "1 case did not run" in rest


def _wait_until_spinning(parent):
    for _ in range(1200):
        if (workers := parent.children()) and workers[0].cpu_times().user > 4:
            return workers
        time.sleep(0.05)
    raise AssertionError("the hang never started")
