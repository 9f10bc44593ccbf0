"""--cluster, on a real Dask cluster that listens on the loopback interface alone."""

import hashlib
import socket
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest
from distributed import LocalCluster

from coopcheck.base.errors import BadInputError, NothingTestedError, SourceError
from coopcheck.capture import records
from coopcheck.capture.store import GrowingStore
from coopcheck.cluster import client
from coopcheck.commands import testing as commands
from coopcheck.commands.run import RunCommand
from coopcheck.engines.vulkan.survey import find_targets
from coopcheck.loading.cases import load_cases
from coopcheck.model.dispatch import Binding
from coopcheck.model.jobs import Shader
from coopcheck.runner.runner import Runner

LOOPBACK = "127.0.0.1"
SHADER = """#version 460
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
#include "../lib/main.glsl"
"""
MAIN = "void main() {\n  y[gl_LocalInvocationIndex / STEP] = x[gl_LocalInvocationIndex];\n}\n"
CASES = """[[case]]
kind = "shader"
shader = "a.comp"
defines.STEP = [1, 2]
buffers.x = { binding = 0, data = "x.npy" }
buffers.y = { binding = 1, type = "f32", shape = [4], reference = "x" }
"""


@pytest.fixture(scope="module")
def interpreter():
    return find_targets(print, selector="interpreter")[0]


@pytest.fixture(scope="module")
def cluster():
    private = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    size = {"n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(host=LOOPBACK, scheduler_kwargs=private, **size) as started:
        yield started


@pytest.fixture
def home(tmp_path, compiler, lavapipe):
    """Two shader cases, and ten dispatches on one input, of which number 7 came out wrong."""
    home, x = tmp_path / "home", np.arange(4, dtype=np.float32)
    for folder in ("src", "lib", "bug"):
        (home / folder).mkdir(parents=True)
    for name, text in {"src/a.comp": SHADER, "lib/main.glsl": MAIN, "src/a.toml": CASES}.items():
        (home / name).write_text(text)
    np.save(home / "src" / "x.npy", x)

    store, lines = GrowingStore(home / "bug"), [records.Header(version=records.VERSION)]
    spirv = compiler.compile(Shader.of(str(home / "src" / "a.comp"), {"STEP": 1}))
    how = {"constants": (), "subgroup_size": 0, "full_subgroups": False, "robustness": "off"}
    for number in range(10):
        states = {"before": store.add(bytes([number]) * 16), "is_written": True}
        states["after"] = store.add((x + (number == 7)).tobytes())
        record = records.Record(
            device=store.add_record(records.Device(lavapipe.setup.info, ())),
            spirv=store.add(spirv),
            pipeline=records.Pipeline(entry="main", **how),
            groups=(1, 1, 1),
            base_group=(0, 0, 0),
            push="",
            buffers=(
                records.RecordedBuffer(name="x", size=16, before=store.add(x.tobytes())),
                records.RecordedBuffer(name="y", size=16, **states),
            ),
            bindings=tuple(Binding(binding=n, buffer=n, size=16) for n in range(2)),
            pointers=(),
            is_finished=True,
        )
        lines.append(
            records.IndexEntry(number=number, pipeline="copy", record=store.add_record(record))
        )
    (home / "bug" / records.INDEX).write_bytes(b"\n".join(map(msgspec.json.encode, lines)))
    return home


def test_results_equal_a_local_runs_though_a_worker_is_killed(
    cluster, home, interpreter, monkeypatch
):
    cases, local = load_cases([home / "bug", home / "src"]), Runner(interpreter, workers=1)
    expected = {result.id: result for result in local.run(cases)}
    verdicts = Counter(result.verdict for result in expected.values())
    assert verdicts == {"pass": 9, "driver-fault": 1, "software-only": 1, "invalid": 1}

    def read_with_home_gone(file, is_captured, read=client._read):
        if home.exists():  # so that no worker can find the user's files
            home.rename(home.with_name("gone"))
        return read(home.with_name("gone") / file.relative_to(home), is_captured)

    monkeypatch.setattr(client, "_read", read_with_home_gone)
    sent, results = Counter(), {}
    with client.on_cluster(local, cluster.scheduler_address, print) as runner:

        def submit(task, *arguments, submit=runner.client.submit, **settings):
            sent.update(hashlib.sha256(a).digest() for a in arguments if isinstance(a, bytes))
            return submit(task, *arguments, **settings)

        monkeypatch.setattr(runner.client, "submit", submit)
        for result in runner.run(cases):
            results[result.id] = result.plain()
            if len(results) == 3:
                psutil.Process(cluster.workers[0].pid).kill()
        folders = runner.client.run(lambda dask_worker: dask_worker.local_directory)

    assert results == expected
    assert set(sent.values()) == {1}
    assert not [file for folder in folders.values() for file in Path(folder).rglob("*.zst")]


def test_the_command_names_the_users_own_file_in_an_error(cluster, home, interpreter, monkeypatch):
    monkeypatch.setattr(commands, "open_target", lambda *_: interpreter)
    (home / "lib" / "main.glsl").write_text("void main() { oops; }")
    command = RunCommand(paths=[home / "src"], cluster=cluster.scheduler_address)
    with pytest.raises(SourceError) as raised:
        command.run(commands.Options(device="interpreter"))
    assert f"\n{home}/src/../lib/main.glsl:1: error: 'oops'" in str(raised.value)
    with pytest.raises(BadInputError, match="add --device interpreter"):
        command.run(commands.Options())


def test_an_address_where_no_scheduler_answers(interpreter, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{closed.getsockname()[1]}"
        with pytest.raises(NothingTestedError, match="no scheduler answers"):
            client.on_cluster(Runner(interpreter), address, print).__enter__()
