// Rearranging a matrix, and the operations that call a function of the shader for its elements.
#include "matrices.hpp"

namespace interpreter {

Cells Matrix::gather(const Machine& machine, Team team, Span<u32> slots) const {
    Cells cells(size());
    u32 position = 0;
    for (u32 number : slots) {
        const Slot slot = machine.slots[number];
        for (u32 lane : team.from(0, std::min(team.count, size() - position)))
            cells[element_at(machine, position++)] = slot[lane];
    }
    return cells;
}

void Matrix::scatter(Machine& machine, Team team, Span<u32> slots, const Cells& cells) const {
    u32 position = 0;
    for (u32 number : slots) {
        Cell* made = machine.slots[number].cells;
        for (u32 lane : team)
            made[lane] = position < size() ? cells[element_at(machine, position++)] : Cell{};
    }
    machine.work += 4 * size();
}

Cells call_for_each(Machine& machine, Team team, i64 routine, Span<u32> slots, u32 results,
                    const Cells& arguments) {
    const u32 parameters = slots.count - results, jobs = u32(arguments.size() / parameters);
    Cells returned(std::size_t(jobs) * results);
    for (u32 done = 0; done < jobs; done += team.count) {
        const Team callers = team.from(0, std::min(team.count, jobs - done));
        auto job_of = [&](u32 at) {
            return std::size_t(done + (machine.shape.layout ? callers.count - 1 - at : at));
        };
        for (u32 parameter = 0; parameter < parameters; ++parameter) {
            Cell* made = machine.output(slots[parameter], true);
            for (u32 at = 0; at < callers.count; ++at)
                made[callers[at]] = arguments[job_of(at) * parameters + parameter];
        }
        machine.execute(u32(routine), {callers.begin(), callers.end()});
        for (u32 result = 0; result < results; ++result) {
            const Slot slot = machine.slots[slots[parameters + result]];
            for (u32 at = 0; at < callers.count; ++at)
                returned[job_of(at) * results + result] = slot[callers[at]];
        }
    }
    machine.work += 4 * (arguments.size() + returned.size());
    return returned;
}

namespace {

// Immediates: the result, the operand, and whether it is transposed.
void rearrange(Machine& machine, const Op& op) {
    const Matrix to(op, 0), from(op, Matrix::IMMEDIATES);
    if (to.size() != from.size())
        throw Refusal("a conversion between matrices whose sizes do not fit");
    each_whole_team(machine, op, to, [&](Team team) {
        const Cells given = from.gather(machine, team, op.in);
        Cells made = given;
        for (u32 at = 0; op.immediate[8] && at < to.size(); ++at)
            made[at] = given[at % to.columns * to.rows + at / to.columns];
        to.scatter(machine, team, op.out, made);
    });
}

// The row and the column of the element that the operand counts among an invocation's own.
void coordinate(Machine& machine, const Op& op) {
    const Matrix matrix(op, 0);
    const u32 team = matrix.is_workgroup ? machine.shape.lanes : machine.shape.subgroup_size;
    Cell *rows = machine.output(op.out[0]), *columns = machine.output(op.out[1]);
    for (u32 lane : machine.active) {
        const Cell& index = machine.slots[op.in[0]][lane];
        const u64 position = u64(u32(index.bits)) * team + lane % team;
        rows[lane] = columns[lane] = open_value(index.tag);
        if (position >= matrix.size() || !index.is_exact()) continue;
        const u32 element = matrix.element_at(machine, u32(position));
        rows[lane] = integer(element / matrix.columns),
        columns[lane] = integer(element % matrix.columns);
    }
}

// Operands: so many matrices, then the routine's slots. Immediates: the matrix, and that number.
void per_element(Machine& machine, const Op& op) {
    const Matrix matrix(op, 0);
    const u32 count = u32(op.immediate[4]), length = op.out.count;
    each_whole_team(machine, op, matrix, [&](Team team) {
        Cells arguments(std::size_t(matrix.size()) * (2 + count));
        for (u32 which = 0; which < count; ++which) {
            const Cells given = matrix.gather(machine, team, op.in.from(which * length, length));
            for (u32 at = 0; at < matrix.size(); ++at)
                arguments[std::size_t(at) * (2 + count) + 2 + which] = given[at];
        }
        for (u32 at = 0; at < matrix.size(); ++at) {
            Cell* job = &arguments[std::size_t(at) * (2 + count)];
            job[0] = integer(at / matrix.columns), job[1] = integer(at % matrix.columns);
            for (u32 axis = 0; machine.trace && axis < 2; ++axis)
                job[axis].node = machine.trace->add(op.site, team[at % team.count], U32, job[axis]);
        }
        const Span<u32> slots = op.in.from(count * length, count + 3);
        matrix.scatter(machine, team, op.out,
                       call_for_each(machine, team, op.immediate[5], slots, 1, arguments));
    });
}

enum Reduction : i64 { Rows = 1, Columns = 2, Squares = 4 };

// Halves the number of members of each set, until one is left.
Cells combine(Machine& machine, const Op& op, Team team, Cells left, u32 sets) {
    while (left.size() > sets) {
        const std::size_t pairs = left.size() / sets / 2 * sets, kept = left.size() - 2 * pairs;
        Cells arguments;
        for (std::size_t at = 0; at < pairs; ++at)
            arguments.insert(arguments.end(), {left[kept + at], left[kept + pairs + at]});
        const Cells combined = call_for_each(machine, team, op.immediate[9],
                                             op.in.from(op.in.count - 3, 3), 1, arguments);
        left.resize(kept);
        left.insert(left.end(), combined.begin(), combined.end());
    }
    return left;
}

// Operands: the matrix, then the routine's slots. Immediates: the result, the operand, a Reduction.
void reduce(Machine& machine, const Op& op) {
    const Matrix to(op, 0), from(op, Matrix::IMMEDIATES);
    const i64 how = op.immediate[8];
    const u32 height = how & Squares ? 2 : how & Columns ? from.rows : 1;
    const u32 width = how & Squares ? 2 : how & Rows ? from.columns : 1;
    const u32 down = from.rows / height, across = from.columns / width, sets = down * across;
    each_whole_team(machine, op, to, [&](Team team) {
        const Cells given = from.gather(machine, team, op.in.from(0, op.in.count - 3));
        Cells members;  // the first of each set, then the second...
        for (u32 member = 0; member < height * width; ++member)
            for (u32 set = 0; set < sets; ++set)
                members.push_back(given[(set / across * height + member / width) * from.columns +
                                        set % across * width + member % width]);
        Cells left = combine(machine, op, team, members, sets), other = left;
        // A device chooses the order, so a function for which that matters leaves the result open.
        if (!machine.trace) {
            other = combine(machine, op, team, {members.begin() + sets, members.end()}, sets);
            other.insert(other.end(), members.begin(), members.begin() + sets);
            other = combine(machine, op, team, other, sets);
        }
        for (u32 set = 0; set < sets; ++set) {
            const double gap =
                is_float(op.type) ? std::fabs(left[set].real() - other[set].real()) : OPEN;
            if (left[set].bits == other[set].bits || gap <= left[set].error + other[set].error)
                left[set].error = std::max(left[set].error, other[set].error);
            else
                left[set].open();
        }
        Cells made(to.size(), open_value());
        for (u32 at = 0; sets && at < to.size(); ++at)
            made[at] = left[at / to.columns % down * across + at % to.columns % across];
        to.scatter(machine, team, op.out, made);
    });
}

}  // namespace

void add_matrices(Table& table) {
    table.insert(table.end(), {{"Rearrange", rearrange, nullptr, 1, Role::Shares},
                               {"Coordinate", coordinate, nullptr, 8},
                               {"PerElement", per_element, nullptr, 1, Role::Calls},
                               {"ReduceMatrix", reduce, nullptr, 1, Role::Calls}});
}

}  // namespace interpreter
