"""One dispatch split among workers gets the verdict that it gets whole."""

import time

import pytest
from distributed import LocalCluster

from coopcheck.base.errors import NothingTestedError
from coopcheck.cluster import client, shares
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.runner.runner import Runner
from tests.support import make_case

SHADER = """#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Y { uint y[]; };
void main() { uint i = gl_GlobalInvocationID.x; %s }
"""
BODIES = {
    "right": ("y[i] = i;", "software-only", True),
    "wrong in one share": ("y[i] = i == 100 ? 0 : i;", "shader-fault", False),
    "a race between shares": ("y[i] = i; if (i == 100) y[0] = y[1];", "invalid", False),
    "an element that no share writes": ("if (i != 100) y[i] = i;", "shader-fault", False),
}


@pytest.fixture(scope="module")
def cluster():
    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    size = {"n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(host="127.0.0.1", scheduler_kwargs=private, **size) as started:
        yield started


@pytest.fixture(scope="module")
def local():
    return Runner(find_targets(print, selector="interpreter")[0], workers=1)


def case_with(body, folder):
    (folder / "a.comp").write_text(SHADER % body)
    y = {"shape": [128], "reference": "arange(128)"}
    return make_case("shader", shader=str(folder / "a.comp"), groups=[64], buffers={"y": y})


@pytest.mark.parametrize("name", BODIES)
def test_shares_settle_only_a_clean_dispatch(name, cluster, local, tmp_path, monkeypatch):
    body, verdict, is_settled = BODIES[name]
    joins = []

    def joined(results):
        joins.append((len(results), shares.joined(results)))
        return joins[-1][1]

    monkeypatch.setattr(client, "joined", joined)
    with client.on_cluster(local, cluster.scheduler_address, print) as runner:
        [result] = runner.run([case_with(body, tmp_path)])
    assert [(count, bool(whole)) for count, whole in joins] == [(2, is_settled)]
    assert (result.verdict, result.elements, result.workgroups.interpreted) == (verdict, 128, 64)


def test_it_stops_when_the_last_worker_has_gone(cluster, local, tmp_path, monkeypatch):
    def share_count(*_):
        cluster.scale(0)
        while runner.client.nthreads():
            time.sleep(0.05)
        return 1

    monkeypatch.setattr(client, "RESTART_SECONDS", 0.1)
    monkeypatch.setattr(client, "share_count", share_count)
    with (
        client.on_cluster(local, cluster.scheduler_address, print) as runner,
        pytest.raises(NothingTestedError, match="the last worker has died"),
    ):
        list(runner.run([case_with("y[i] = i;", tmp_path)]))
