"""Each rule of the specification's chapter on synchronization, with its look-alike."""

import tracemalloc

import pytest

from coopcheck.dataflow import commands, stages
from coopcheck.dataflow.commands import Signal, Span
from tests.dataflow.program import (
    ANY,
    INDIRECT,
    SHADER,
    SHADER_ORDER,
    SHADER_READS,
    SHADER_WRITES,
    TRANSFER,
    TRANSFER_ORDER,
    Program,
    dependency,
    part,
)

HAZARD = [(1, "missing-barrier")]
TOP, BOTTOM = (stages.TOP_OF_PIPE, 0), (stages.BOTTOM_OF_PIPE, 0)
VERTEX, FRAGMENT = (0x8, 0), (0x80, 0)
STORAGE_WRITES, STORAGE_READS = ((stages.COMPUTE_SHADER, 1 << bit) for bit in (34, 33))


def pair(first, second, barriers):
    program = Program()
    x = program.buffer()
    program.run(**{first: x})
    for source, target in barriers:
        program.barrier(source, target)
    program.run(**{second: x})
    return program


@pytest.mark.parametrize(
    ("barriers", "after_read", "after_write", "read_after_write"),
    [
        ([], False, False, False),
        ([(SHADER, SHADER)], True, True, True),
        ([(ANY, ANY)], True, True, True),
        ([(STORAGE_WRITES, STORAGE_READS)], True, True, True),
        ([(SHADER_ORDER, SHADER_ORDER)], True, False, False),
        ([(BOTTOM, TOP)], True, False, False),
        ([(TOP, SHADER)], False, False, False),
        ([(SHADER, BOTTOM)], False, False, False),
        ([(SHADER_READS, SHADER)], True, False, False),
        ([(SHADER, SHADER_WRITES)], True, True, False),
        ([(TRANSFER, SHADER)], False, False, False),
        ([(SHADER, TRANSFER)], False, False, False),
        # A later stage is blocked too, but the access scope has only the stage that is named.
        ([(SHADER, INDIRECT)], True, True, False),
        ([(INDIRECT, SHADER)], False, False, False),
        # Chains.
        ([(SHADER, TRANSFER_ORDER), (TRANSFER_ORDER, SHADER)], True, True, True),
        ([(TRANSFER_ORDER, SHADER), (SHADER, TRANSFER_ORDER)], False, False, False),
        ([(SHADER, VERTEX), (FRAGMENT, SHADER)], True, True, True),
        ([(SHADER, VERTEX), (TRANSFER, SHADER)], False, False, False),
        ([(SHADER, SHADER_ORDER), (SHADER_ORDER, SHADER)], True, True, True),
        ([(SHADER_ORDER, SHADER), (SHADER, SHADER_ORDER)], True, True, False),
    ],
)
def test_what_barriers_order(barriers, after_read, after_write, read_after_write):
    assert pair("reads", "reads", barriers).rules() == []
    assert pair("reads", "writes", barriers).rules() == ([] if after_read else HAZARD)
    assert pair("writes", "writes", barriers).rules() == ([] if after_write else HAZARD)
    assert pair("writes", "reads", barriers).rules() == ([] if read_after_write else HAZARD)


def test_the_dependencies_of_one_barrier_form_no_chain():
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    program.record(commands.Barrier((dependency(SHADER, TRANSFER), dependency(TRANSFER, SHADER))))
    program.run(reads=x)
    assert program.rules() == HAZARD


def test_the_finding_names_both_commands_their_lines_and_the_bytes():
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    program.barrier(span=part(x, 0, 128))
    program.run(reads=x)
    [(_, finding)] = program.findings()
    assert finding.message == (
        "read after write: dispatch 1 (shader) reads bytes 128 to 511 of binding 0, which "
        "dispatch 0 (shader) writes. The barrier between them does not cover this: it covers only "
        "bytes 0 to 127."
    )
    assert (finding.line, finding.related[0].line) == (10, 20)
    assert [(each.text, each.is_involved) for each in finding.timeline] == [
        ("dispatch 0 (shader) writes", True),
        ("a barrier from COMPUTE_SHADER to COMPUTE_SHADER", False),
        ("dispatch 1 (shader) reads", True),
    ]
    assert (
        "from COMPUTE_SHADER with SHADER_WRITE to COMPUTE_SHADER with SHADER_READ" in finding.fix[0]
    )


@pytest.mark.parametrize(
    ("barrier", "cause"),
    [
        ((TRANSFER, SHADER), "its source stages lack COMPUTE_SHADER"),
        ((SHADER_READS, SHADER), "its source access mask lacks SHADER_WRITE"),
        ((SHADER, INDIRECT), "its destination stages lack COMPUTE_SHADER"),
        ((SHADER, SHADER_WRITES), "its destination access mask lacks SHADER_READ"),
    ],
)
def test_the_finding_says_what_the_barrier_lacks(barrier, cause):
    [(_, finding)] = pair("writes", "reads", [barrier]).findings()
    assert cause in finding.message


def test_a_barrier_on_another_buffer_orders_execution_only():
    for first, expected in (("reads", []), ("writes", HAZARD)):
        program = Program()
        x, other = program.buffer(), program.buffer()
        program.run(**{first: x})
        program.barrier(span=other)
        program.run(writes=x)
        assert program.rules() == expected


def test_barriers_on_two_halves_cover_the_whole():
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    for start in (0, 256):
        program.barrier(span=part(x, start, 256))
    program.run(reads=x)
    assert program.rules() == []


@pytest.mark.parametrize(("shift", "expected"), [(4, []), (3, HAZARD)])
def test_only_the_bytes_that_are_touched_count(shift, expected):
    program = Program()
    x = program.buffer()
    for start in (0, shift):
        program.run(writes=Span(x.allocation, start, 4, rows=60, row_pitch=8))
    assert program.rules() == expected


def test_atomics_race_only_with_plain_accesses():
    assert pair("atomics", "atomics", []).rules() == []
    assert pair("atomics", "reads", []).rules() == HAZARD
    assert pair("writes", "atomics", []).rules() == HAZARD


def test_coherent_shaders_need_only_an_order():
    for barriers, expected in (([(SHADER_ORDER, SHADER_ORDER)], []), ([], HAZARD)):
        program = Program()
        x = program.buffer()
        program.run(writes=x, is_coherent=True)
        for barrier in barriers:
            program.barrier(*barrier)
        program.run(reads=x, is_coherent=True)
        assert program.rules() == expected


@pytest.mark.parametrize(("target", "expected"), [(INDIRECT, []), (SHADER, HAZARD)])
def test_the_fetch_of_a_grid(target, expected):
    program = Program()
    grid = program.buffer()
    program.run(writes=grid)
    program.barrier(SHADER, target)
    program.run(indirect=part(grid, 0, 12))
    assert program.rules() == expected


@pytest.mark.parametrize(("stage", "is_ordered"), [(stages.CLEAR, True), (stages.COPY, False)])
def test_a_hazard_between_transfers_is_reported_on_the_dispatch_before(stage, is_ordered):
    program = Program()
    x, y = program.buffer(), program.buffer()
    program.run()
    program.fill(x)
    program.barrier((stage, 0x1000), TRANSFER)
    program.copy(x, y)
    assert program.rules() == ([] if is_ordered else [(0, "missing-barrier")])


@pytest.mark.parametrize("sets_early", [False, True])
def test_an_event_covers_what_came_before_it_was_set(sets_early):
    program = Program()
    x, event = program.buffer(), Signal(program.new_id(), stages=stages.COMPUTE_SHADER)
    steps = [lambda: program.run(writes=x), lambda: program.record(commands.SetEvent(event))]
    for step in reversed(steps) if sets_early else steps:
        step()
    program.barrier(events=(event.id,))
    program.run(reads=x)
    assert program.rules() == (HAZARD if sets_early else [])
    assert all("an event that was set before" in each.message for _, each in program.findings())


@pytest.mark.parametrize("waits", [False, True])
def test_a_submission_orders_nothing_until_the_host_waits(waits):
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    fence = program.submit()
    if waits:
        program.wait(fence)
    program.run(reads=x)
    assert program.rules() == ([] if waits else HAZARD)


def test_a_fence_does_not_cover_later_submissions():
    program = Program()
    x = program.buffer()
    early = program.submit()
    program.run(writes=x)
    program.submit()
    program.wait(early)
    program.run(reads=x)
    assert program.rules() == HAZARD


@pytest.mark.parametrize("value", [None, 5])
@pytest.mark.parametrize(
    ("signal_stages", "wait_stages", "expected"),
    [
        (ANY[0], stages.COMPUTE_SHADER, []),
        (stages.COMPUTE_SHADER, stages.TOP_OF_PIPE, []),
        (ANY[0], stages.ALL_TRANSFER, HAZARD),
        (stages.ALL_TRANSFER, ANY[0], HAZARD),
    ],
)
def test_a_semaphore_between_queues(value, signal_stages, wait_stages, expected):
    program = Program()
    x, semaphore = program.buffer(), program.new_id()
    program.run(writes=x)
    program.submit(Signal(semaphore, value, signal_stages))
    program.begin(1, [Signal(semaphore, value, wait_stages)])
    program.run(reads=x)
    assert program.rules() == expected


def test_a_barrier_does_nothing_for_another_queue():
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    program.barrier(ANY, ANY)
    program.submit()
    program.begin(1)
    program.barrier(ANY, ANY)
    program.run(reads=x)
    [(_, finding)] = program.findings()
    assert "different queues, and no semaphore" in finding.message


@pytest.mark.parametrize(("waited_for", "expected"), [(2, []), (1, HAZARD)])
def test_a_wait_for_a_timeline_ends_with_the_first_value_that_is_enough(waited_for, expected):
    program = Program()
    x, timeline = program.buffer(), program.new_id()
    program.submit(Signal(timeline, 1))
    program.run(writes=x)
    program.submit(Signal(timeline, 2))
    program.begin(1, [Signal(timeline, waited_for)])
    program.run(reads=x)
    assert program.rules() == expected


def test_a_batch_may_be_submitted_before_the_signal_that_it_waits_for():
    program = Program()
    x, timeline = program.buffer(is_written=False), program.new_id()
    program.begin(1, [Signal(timeline, 1)])
    program.run(reads=x)
    fence = program.submit()
    program.run(writes=x)
    program.submit(Signal(timeline, 1))
    program.wait(fence)  # It covers the other queue too, through the semaphore.
    program.run(writes=x)
    assert program.rules() == []
    assert not program.graph.unfollowed


def test_a_signal_from_outside_the_log_gives_no_finding():
    program = Program()
    x = program.buffer(is_written=False)
    program.begin(1, [Signal(program.new_id(), 1)])
    program.run(reads=x)
    program.wait(program.submit())
    program.run(writes=x)
    assert program.rules() == []
    assert program.graph.unfollowed


@pytest.mark.parametrize(
    ("before", "after", "is_ordered"),
    [(TRANSFER, SHADER, True), (TOP, SHADER, False), (TRANSFER, BOTTOM, False)],
)
def test_a_layout_transition_lies_between_its_barriers_scopes(before, after, is_ordered):
    program = Program()
    image = program.buffer(is_image=True)
    program.barrier(TOP, TRANSFER, image, changes_layout=True)
    program.fill(image)
    program.barrier(before, after, image, changes_layout=True)
    program.run(reads=image)
    messages = [each.message for _, each in program.findings()]
    assert any("a layout transition" in message for message in messages) != is_ordered
    assert bool(messages) != is_ordered


def test_what_is_not_known_is_in_no_hazard_and_hides_none():
    program = Program()
    x, y = program.buffer(), program.buffer()
    program.run(writes=x)
    program.run_unknown((x, y))
    program.run(reads=y)
    program.run(reads=x)
    assert program.rules() == [(3, "missing-barrier")]


def test_a_render_pass_may_order_anything():
    program = Program()
    x = program.buffer()
    program.run(writes=x)
    program.record(commands.Unfollowed("vkCmdBeginRenderPass"))
    program.run(reads=x)
    assert program.rules() == []


def test_each_read_is_linked_to_the_last_writer_of_its_bytes():
    edges = []
    program = Program(on_edge=edges.append)
    x = program.buffer()
    program.run(writes=x)
    program.wait(program.submit())
    program.run(writes=part(x, 100, 12))
    program.barrier()
    program.run(reads=x)
    assert {(e.producer.dispatch, e.ranges.size) for e in edges} == {(0, 500), (1, 12)}


def test_memory_does_not_grow_with_the_length_of_the_run():
    program = Program()
    weights, timeline, values = program.buffer(), program.new_id(), iter(range(1, 10**6))

    def memory_after(iterations):
        for _ in range(iterations):
            scratch = program.buffer(is_written=False)
            program.run(weights, scratch)
            program.barrier()
            program.run(scratch, weights)
            program.wait(program.submit(Signal(timeline, next(values))))
            program.graph.add(commands.Free(scratch.allocation))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = memory_after(130), memory_after(390)
    finally:
        tracemalloc.stop()
    assert program.rules() == []
    assert late - early < 100_000  # Keeping every access would take four times that.
