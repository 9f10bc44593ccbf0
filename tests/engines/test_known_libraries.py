"""A library's probe is remembered only while the library stays as it was."""

import pytest

from coopcheck.engines.vulkan.known_libraries import remembered


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("COOPCHECK_CACHE", str(tmp_path / "cache"))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.so").write_text("old")
    return tmp_path / "lib/a.so"


def test_a_success_is_kept_until_the_file_changes(library):
    assert remembered(str(library), lambda: "1") == remembered(str(library), lambda: "2") == "1"
    library.write_text("newer")
    assert remembered(str(library), lambda: "2") == "2"


def test_a_failure_and_a_bare_name_are_tried_again(library):
    assert remembered(str(library), lambda: None) is None
    assert remembered(str(library), lambda: "1") == "1"
    assert [remembered("a.so", lambda v=v: v) for v in "12"] == ["1", "2"]


def test_a_cache_that_cannot_be_written_costs_only_time(library, tmp_path):
    (tmp_path / "cache").touch()
    assert [remembered(str(library), lambda v=v: v) for v in "12"] == ["1", "2"]
