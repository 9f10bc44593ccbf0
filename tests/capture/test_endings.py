"""Programs that crash, hang, lose the device or outgrow the cap. On lavapipe only."""

import signal

from coopcheck.capture import ending as report
from coopcheck.capture.launch import Selection
from coopcheck.capture.store import Store
from tests.capture.conftest import entries, loaded


def outcomes(folder):
    return [(e.pipeline, bool(loaded(folder, e)[1].outcome)) for e in entries(folder)]


def test_a_crash_in_a_shader_keeps_what_came_before_and_its_own_inputs(client, tmp_path):
    ending = client.record(tmp_path, "wild")
    assert outcomes(tmp_path) == [("step", True), ("chase", False)]
    assert ending.status == -signal.SIGSEGV
    assert report.ended_in_vulkan(ending)
    assert report.lines(tmp_path, []) == [
        "client was ended by signal 11 (segmentation fault).",
        "In flight: dispatch 1, chase.",
    ]


def test_a_crash_among_dispatches_that_were_not_selected_gives_their_range(client, tmp_path):
    client.record(tmp_path, "simple", "wild", selection=Selection(0, 0, 0))
    assert report.lines(tmp_path, [])[1:] == [
        "In flight: one of the dispatches 1-3 (chase, step). --range 1-3 tells which."
    ]


def test_a_lost_device_names_the_dispatch(client, tmp_path):
    # With this variable, Mesa declares the device lost when a wait takes too long.
    ending = client.record(
        tmp_path,
        "simple",
        "hang",
        environment={"MESA_VK_MAX_TIMEOUT": "3000", "LP_NUM_THREADS": "1"},
    )
    assert outcomes(tmp_path) == [("step", True), ("step", True), ("spin", False)]
    assert report.ended_in_vulkan(ending)
    assert report.lines(tmp_path, [])[1:] == ["It lost the device.", "In flight: dispatch 2, spin."]


def test_a_crash_in_the_drivers_compiler_names_the_shader_and_keeps_it(client, tmp_path):
    ending = client.record(tmp_path, "compiler_crash")
    [shader] = ending.compiling
    assert Store(tmp_path).read(shader.spirv) == (client.folder / "floats.spv").read_bytes()
    assert (outcomes(tmp_path), ending.status) == ([("step", True)], -signal.SIGSEGV)
    assert "In flight: the driver was compiling floats" in report.lines(tmp_path, [])[1]


def test_a_dispatch_is_kept_as_soon_as_the_program_can_know_of_its_end(client, tmp_path):
    ending = client.record(tmp_path, "vanish")
    assert outcomes(tmp_path) == [("step", True)]
    assert not report.ended_in_vulkan(ending)


def test_the_cap_stops_the_recording_and_not_the_program(client, tmp_path, capfd):
    whole, said = client.record(tmp_path / "whole", "many"), []
    limit = whole.stored_bytes * 2 // 3
    ending = client.record(tmp_path / "cut", "many", "simple", limit=limit, notify=said.append)
    assert 0 < ending.recorded < 20
    assert sum(file.stat().st_size for file in (tmp_path / "cut/contents").iterdir()) <= limit
    assert all(is_finished for _, is_finished in outcomes(tmp_path / "cut"))
    assert (ending.status, ending.submitted) == (0, 21)
    assert capfd.readouterr().out.splitlines()[-1].startswith("simple ")
    assert ["--max-size" in line for line in said] == [True]
    assert "Later dispatches were NOT recorded" in report.lines(tmp_path / "cut", [])[1]


def test_an_infinity_and_a_nan_are_traced_to_the_dispatch_that_made_each(client, tmp_path):
    client.record(tmp_path, "floats")
    assert report.lines(tmp_path, [])[1:] == [
        "The first infinity is made by dispatch 2, floats, from inputs that have none: "
        "3 in binding 1, from element 5.",
        "The first NaN is made by dispatch 3, floats, from inputs that have none: "
        "3 in binding 1, from element 5.",
    ]


def test_a_nan_whose_maker_was_not_recorded_is_not_laid_on_another(client, tmp_path):
    client.record(tmp_path, "floats", selection=Selection(0, 4, 4))
    _, found, advice = report.lines(tmp_path, [])
    assert found.startswith("The first NaN that was recorded comes out of dispatch 4")
    assert "--range 0-4" in advice
