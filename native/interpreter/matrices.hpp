// A cooperative matrix lies in the registers of its team. Operations gather it, row by row.
#pragma once

#include "machine.hpp"

namespace interpreter {

using Team = Span<const u16>;

// Four immediates of an operation.
struct Matrix {
    static constexpr u32 IMMEDIATES = 4;
    u32 rows, columns, use;
    bool is_workgroup;

    Matrix(const Op& op, u32 at)
        : rows(u32(op.immediate[at])),
          columns(u32(op.immediate[at + 1])),
          use(u32(op.immediate[at + 2])),
          is_workgroup(op.immediate[at + 3]) {}

    u32 size() const { return rows * columns; }
    u32 length(const Machine& machine) const {
        const u32 team = is_workgroup ? machine.shape.lanes : machine.shape.subgroup_size;
        return (size() + team - 1) / team;
    }

    // Which element is at a position, which counts the team's first registers, then its second...
    HOT u32 element_at(const Machine& machine, u32 position) const {
        if (!machine.shape.layout) return position;
        const u32 turned = (size() - 1 - position + (use + 1) * (size() / 4 + 1)) % size();
        return turned % rows * columns + turned / rows;
    }

    // Both take and give the elements row by row.
    Borrowed gather(Machine& machine, Team team, Span<u32> slots) const;
    void scatter(Machine& machine, Team team, Span<u32> slots, const Columns& cells) const;
};

// Calls `compute` for each team that is whole. The results of the others are open.
template <class Compute>
void each_whole_team(Machine& machine, const Op& op, const Matrix& matrix, Compute compute) {
    for (u32 slot : op.out) machine.output(slot);
    machine.each_team(matrix.is_workgroup, [&](Team team) {
        if (machine.check_team(op, team, matrix.is_workgroup)) return compute(team);
        for (u32 slot : op.out)
            for (u32 lane : team) machine.slots[slot].columns->set(lane, open_value());
    });
}

// Calls a routine once for each job, on the invocations of the team in turn. `slots` are its
// parameters and then its results. Each argument, and each result, has a cell for each job.
std::vector<Borrowed> call_for_each(Machine& machine, Team team, i64 routine, Span<u32> slots,
                                    const std::vector<Borrowed>& arguments);

// The cells of the source at `position_of(0)`, `position_of(1)` and so on.
template <class Position>
Borrowed picked(Machine& machine, const Columns& source, std::size_t count, Position position_of) {
    const Borrowed positions(machine.scratch, count);
    for (u32 at = 0; at < count; ++at) positions->column(Bits)[at] = position_of(at);
    Borrowed made(machine.scratch, count);
    made->gather(source, positions->column(Bits), {0, count});
    return made;
}

// Makes the node of an element of the operation's result.
inline u32 trace_element(Machine& machine, const Op& op, Team team, u32 element, const Cell& cell,
                         std::initializer_list<u32> data, u32 address = 0) {
    return machine.trace->add(op, team[element % team.count], cell, element / team.count, data,
                              address);
}

}  // namespace interpreter
