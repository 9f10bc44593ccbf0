// Rearranging a matrix, and the operations that call a function of the shader for its elements.
#include "matrices.hpp"

namespace interpreter {

// A whole team's lanes lie side by side, so each register holds one stretch of positions.
Borrowed Matrix::gather(Machine& machine, Team team, Span<u32> slots) const {
    Borrowed cells(machine.scratch, size());
    u32 position = 0;
    for (u32 slot : slots) {
        const u32 count = std::min(team.count, size() - position);
        cells->append(position, machine.columns_of(slot), team[0], count);
        position += count;
    }
    if (!machine.shape.layout) return cells;
    Borrowed in_order(machine.scratch, size());
    for (u32 at = 0; at < size(); ++at) in_order->set(element_at(machine, at), cells[at]);
    return in_order;
}

void Matrix::scatter(Machine& machine, Team team, Span<u32> slots, const Columns& cells) const {
    std::optional<Borrowed> shuffled;
    if (machine.shape.layout)
        shuffled = picked(machine, cells, size(), [&](u32 at) { return element_at(machine, at); });
    u32 position = 0;
    for (u32 slot : slots) {
        Columns& made = *machine.slots[slot].columns;
        const u32 count = std::min(team.count, size() - position);
        made.copy(team[0], shuffled ? **shuffled : cells, position, count);
        if (count < team.count) made.fill(team[0] + count, Cell{}, team.count - count);
        position += count;
    }
    machine.work += 4 * size();
}

std::vector<Borrowed> call_for_each(Machine& machine, Team team, i64 routine, Span<u32> slots,
                                    const std::vector<Borrowed>& arguments) {
    const std::size_t parameters = arguments.size(), jobs = arguments[0]->size();
    const Team outer = machine.active;
    std::vector<Borrowed> results;
    for (std::size_t at = parameters; at < slots.count; ++at)
        results.emplace_back(machine.scratch, jobs);
    for (std::size_t done = 0; done < jobs; done += team.count) {
        const Team callers = team.from(0, u32(std::min<std::size_t>(team.count, jobs - done)));
        const u32 count = callers.count, last = callers[count - 1];
        machine.call(u32(routine), callers, [&] {
            for (std::size_t at = 0; at < parameters; ++at) {
                Columns& made = machine.output(slots[at]);
                if (!machine.shape.layout) made.copy(callers[0], *arguments[at], done, count);
                // In the other layout, the jobs go to the invocations in reverse.
                for (u32 job = 0; machine.shape.layout && job < count; ++job)
                    made.set(last - job, arguments[at][done + job]);
            }
        });
        for (std::size_t at = 0; at < results.size(); ++at) {
            const Columns& returned = machine.columns_of(slots[parameters + at]);
            if (!machine.shape.layout) results[at]->append(done, returned, callers[0], count);
            for (u32 job = 0; machine.shape.layout && job < count; ++job)
                results[at]->set(done + job, returned[last - job]);
        }
    }
    machine.activate(outer);
    machine.work += 4 * jobs * slots.count;
    return results;
}

namespace {

// Immediates: the result, the operand, and whether it is transposed.
void rearrange(Machine& machine, const Op& op) {
    const Matrix to(op, 0), from(op, Matrix::IMMEDIATES);
    if (to.size() != from.size())
        throw Refusal("a conversion between matrices whose sizes do not fit");
    each_whole_team(machine, op, to, [&](Team team) {
        Borrowed cells = from.gather(machine, team, op.in);
        auto mirrored = [&](u32 at) { return at % to.columns * to.rows + at / to.columns; };
        if (op.immediate[8]) cells = picked(machine, *cells, to.size(), mirrored);
        to.scatter(machine, team, op.out, *cells);
    });
}

// The row and the column of the element that the operand counts among an invocation's own.
void coordinate(Machine& machine, const Op& op) {
    const Matrix matrix(op, 0);
    const u32 team = matrix.is_workgroup ? machine.shape.lanes : machine.shape.subgroup_size;
    Columns &rows = machine.output(op.out[0]), &columns = machine.output(op.out[1]);
    for (u32 lane : machine.active) {
        const Cell index = machine.slots[op.in[0]][lane];
        const u64 position = u64(u32(index.bits)) * team + lane % team;
        rows.set(lane, open_value(index.tag)), columns.set(lane, open_value(index.tag));
        if (position >= matrix.size() || !index.is_exact()) continue;
        const u32 element = matrix.element_at(machine, u32(position));
        rows.set(lane, integer(element / matrix.columns));
        columns.set(lane, integer(element % matrix.columns));
    }
}

// Operands: so many matrices, then the routine's slots. Immediates: the matrix, and that number.
void per_element(Machine& machine, const Op& op) {
    const Matrix matrix(op, 0);
    const u32 count = u32(op.immediate[4]), length = op.out.count;
    each_whole_team(machine, op, matrix, [&](Team team) {
        std::vector<Borrowed> arguments;
        for (u32 axis = 0; axis < 2; ++axis) arguments.emplace_back(machine.scratch, matrix.size());
        u64 *rows = arguments[0]->column(Bits), *columns = arguments[1]->column(Bits);
        for (u32 row = 0; row < matrix.rows; ++row)
            for (u32 column = 0; column < matrix.columns; ++column)
                *rows++ = row, *columns++ = column;
        for (u32 at = 0; machine.trace && at < matrix.size(); ++at)
            for (const Borrowed& axis : arguments)
                axis->ensure(Nodes)[at] =
                    machine.trace->add(op.site, team[at % team.count], U32, axis[at]);
        for (u32 which = 0; which < count; ++which)
            arguments.push_back(matrix.gather(machine, team, op.in.from(which * length, length)));
        const Span<u32> slots = op.in.from(count * length, count + 3);
        matrix.scatter(machine, team, op.out,
                       *call_for_each(machine, team, op.immediate[5], slots, arguments)[0]);
    });
}

enum Reduction : i64 { OfRows = 1, OfColumns = 2, OfSquares = 4 };

Borrowed part_of(Machine& machine, const Columns& cells, std::size_t first, std::size_t count) {
    Borrowed made(machine.scratch, count);
    made->copy(0, cells, first, count);
    return made;
}

// Halves the number of members of each set, until one is left.
Borrowed combine(Machine& machine, const Op& op, Team team, Borrowed members, u32 sets) {
    std::size_t count = members->size();
    while (count > sets) {
        const std::size_t pairs = count / sets / 2 * sets, kept = count - 2 * pairs;
        std::vector<Borrowed> arguments;
        arguments.push_back(part_of(machine, *members, kept, pairs));
        arguments.push_back(part_of(machine, *members, kept + pairs, pairs));
        const Span<u32> slots = op.in.from(op.in.count - 3, 3);
        members->copy(kept, *call_for_each(machine, team, op.immediate[9], slots, arguments)[0], 0,
                      pairs);
        count = kept + pairs;
    }
    return part_of(machine, *members, 0, count);
}

// A device chooses the order, so a function for which that matters leaves the result open.
void allow_for_order(Machine& machine, const Op& op, Team team, const Columns& members,
                     Columns& results) {
    const u32 sets = u32(results.size());
    if (members.size() == sets) return;
    const Borrowed rest =
        combine(machine, op, team, part_of(machine, members, sets, members.size() - sets), sets);
    Borrowed first_last(machine.scratch, 2 * sets);
    first_last->copy(0, *rest, 0, sets), first_last->copy(sets, members, 0, sets);
    const Borrowed others = combine(machine, op, team, std::move(first_last), sets);
    for (u32 set = 0; set < sets; ++set) {
        Cell own = results[set];
        const Cell other = others[set];
        const double gap = is_float(op.type) ? std::fabs(own.real() - other.real()) : OPEN;
        const double variance = std::max(own.variance(), other.variance());
        // Without a finite bound, the two orders must agree within their expected errors.
        const bool is_close = own.error + other.error < OPEN ? gap <= own.error + other.error
                                                             : gap * gap <= 64 * variance;
        if (own.bits == other.bits || is_close) {
            own.error = std::max(own.error, other.error);
            own.spread = is_float(op.type) && variance < OPEN ? variance : 0;
        } else {
            own.open();
        }
        results.set(set, own);
    }
}

// Operands: the matrix, then the routine's slots. Immediates: the result, the operand, a Reduction.
void reduce(Machine& machine, const Op& op) {
    const Matrix to(op, 0), from(op, Matrix::IMMEDIATES);
    const i64 how = op.immediate[8];
    const u32 height = how & OfSquares ? 2 : how & OfColumns ? from.rows : 1;
    const u32 width = how & OfSquares ? 2 : how & OfRows ? from.columns : 1;
    const u32 down = from.rows / height, across = from.columns / width, sets = down * across;
    each_whole_team(machine, op, to, [&](Team team) {
        const Borrowed given = from.gather(machine, team, op.in.from(0, op.in.count - 3));
        if (!sets) {
            const Borrowed made(machine.scratch, to.size());
            made->fill(open_value());
            return to.scatter(machine, team, op.out, *made);
        }
        // The first of each set, then the second, and so on.
        const Borrowed members = picked(machine, *given, sets * height * width, [&](u32 at) {
            const u32 member = at / sets, set = at % sets;
            if (across == 1 && height == 1) return set * from.columns + member;
            return (set / across * height + member / width) * from.columns + set % across * width +
                   member % width;
        });
        const Borrowed results =
            combine(machine, op, team, part_of(machine, *members, 0, members->size()), sets);
        if (!machine.trace) allow_for_order(machine, op, team, *members, *results);
        auto set_of = [&](u32 at) {
            return at / to.columns % down * across + at % to.columns % across;
        };
        to.scatter(machine, team, op.out, *picked(machine, *results, to.size(), set_of));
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
