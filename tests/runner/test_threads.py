"""Workers share the CPUs among their interpreters' threads."""

import pytest

from coopcheck.base.workers.process import Launch
from coopcheck.runner import runner


@pytest.mark.parametrize(
    ("workers", "users", "threads"), [(16, "", "4"), (256, "", "1"), (2, "", None), (16, "9", None)]
)
def test_many_workers_get_few_threads_each(monkeypatch, workers, users, threads):
    monkeypatch.setattr(runner, "usable_cpus", lambda: 16)
    monkeypatch.setenv("COOPCHECK_THREADS", users)
    assert runner._sharing_cpus(Launch(), workers).environment.get("COOPCHECK_THREADS") == threads
