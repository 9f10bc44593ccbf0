"""Pipelines on disk. lavapipe keeps nothing in a pipeline cache, so these use made-up bytes."""

from coopcheck.engines.vulkan import pipeline_store
from coopcheck.engines.vulkan.pipeline_store import PipelineStore
from coopcheck.model.capabilities import DeviceInfo

GPU = DeviceInfo("a GPU", "DiscreteGpu", (1, 3, 0), driver_version="1")


def swap(store, key, data):
    with store.entry(key) as entry:
        found, entry.data = entry.data, data
    return found


def test_a_pipeline_is_found_again_by_the_same_driver_only(tmp_path):
    assert swap(PipelineStore(GPU, tmp_path), "a", b"code") == b""
    assert swap(PipelineStore(GPU, tmp_path), "a", b"code") == b"code"
    assert swap(PipelineStore(GPU, tmp_path), "b", b"code") == b""
    newer = DeviceInfo("a GPU", "DiscreteGpu", (1, 3, 0), driver_version="2")
    assert swap(PipelineStore(newer, tmp_path), "a", b"code") == b""


def test_a_damaged_file_never_reaches_the_driver(tmp_path):
    store = PipelineStore(GPU, tmp_path)
    swap(store, "a", b"code")
    [path] = [path for path in tmp_path.iterdir() if not path.suffix]
    path.write_bytes(path.read_bytes()[:-1])
    assert [swap(store, "a", b"code"), swap(store, "a", b"code")] == [b"", b"code"]


def test_it_can_be_off_or_unwritable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    stores = [PipelineStore(GPU, tmp_path / "file" / "below")]
    monkeypatch.setenv(pipeline_store.OFF_SWITCH, "1")
    for store in [*stores, PipelineStore(GPU, tmp_path)]:
        assert [swap(store, "a", b"code"), swap(store, "a", b"code")] == [b"", b""]


def test_it_does_not_grow_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline_store, "MAX_FILES", 10)
    store = PipelineStore(GPU, tmp_path)
    for key in range(20):
        swap(store, key, b"code")
    store.prune()
    assert len(list(tmp_path.iterdir())) == 5
