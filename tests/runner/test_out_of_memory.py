"""A worker that runs out of the host's memory is not a driver that crashed."""

import os
import signal
from pathlib import Path

import pytest

from coopcheck.loading.cases import load_cases
from coopcheck.runner import pipeline
from coopcheck.runner.runner import Runner


def always_short(*_):
    raise MemoryError


def killed_once(*arguments):
    marker = Path(os.environ["KILLED_MARKER"])
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return pipeline.check(*arguments)


@pytest.mark.parametrize(("check", "verdict"), [(always_short, "partial"), (killed_once, "pass")])
def test_it_is_tried_again_alone_and_never_called_a_crash(
    lavapipe, tmp_path, monkeypatch, check, verdict
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.setenv("KILLED_MARKER", str(tmp_path / "killed"))
    (tmp_path / "one.toml").write_text('kind = "gemm"\nm = 1\nn = 1\nk = 1\n')
    [result] = Runner(lavapipe, workers=1, check=check).run(load_cases([tmp_path]))
    assert (result.verdict, result.is_incomplete) == (verdict, verdict == "partial")
    assert (tmp_path / "killed").exists() or "out of memory" in result.diagnosis.summary
