"""The scheduler alone, with stand-ins for a driver."""

import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coopcheck.base.errors import BadInputError
from coopcheck.base.workers.backlog import Backlog
from coopcheck.base.workers.phases import Phase
from coopcheck.base.workers.pool import run_tasks
from coopcheck.base.workers.process import Launch
from tests.support import with_tests_importable


def stand_in(announce, item):
    behaviour, phase = item
    announce(phase, "job")
    os.write(1, b"drivers print too\n")
    if behaviour == "die":
        os._exit(3)
    if behaviour == "refuse":
        raise BadInputError("no good")
    if behaviour == "bug":
        raise KeyError("ours")
    time.sleep({"hang": 600, "slow": 1.5}.get(behaviour, 0))
    return behaviour


def outcomes(*items):
    return dict(run_tasks(stand_in, items, with_tests_importable(Launch()), 2, timeout=1))


def test_a_loss_has_its_phase_and_the_rest_goes_on():
    died, hung = ("die", Phase.PIPELINE_CREATION), ("hang", Phase.DEVICE_QUERY)
    found = outcomes(died, hung, ("fine", Phase.DISPATCH), ("slow", Phase.HOST))
    assert (found[died].name, found[died].phase) == ("crash", "pipeline creation")
    assert found[died].cause == "exit code 3: drivers print too"
    assert (found[hung].name, found[hung].phase) == ("timeout", "device query")
    assert found["fine", Phase.DISPATCH] == "fine"
    assert found["slow", Phase.HOST] == "slow"  # numpy taking long is no hang


@pytest.mark.parametrize(("behaviour", "error"), [("refuse", BadInputError), ("bug", RuntimeError)])
def test_an_error_of_ours_is_never_a_verdict_on_the_driver(behaviour, error):
    with pytest.raises(error):
        outcomes((behaviour, Phase.DISPATCH))


@given(st.lists(st.integers(0, 3), max_size=40))
def test_the_backlog_hands_out_each_item_once(lanes):
    backlog = Backlog(range(len(lanes)), 4)
    assert sorted(backlog.take(lane) for lane in lanes) == list(range(len(lanes)))
    assert not backlog


def test_slow_items_go_first_and_neighbours_stay_together():
    backlog = Backlog(range(8), 2, is_slow=lambda item: item in (3, 7))
    assert [backlog.take(lane % 2) for lane in range(8)] == [3, 7, 0, 4, 1, 5, 2, 6]
    assert not backlog
