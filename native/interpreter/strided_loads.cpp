// The common load of a matrix by a stride, for all teams at once and straight into their registers.
// From one register to the next, the offsets of all lanes must move by the same distance.
#include "matrix_transfers.hpp"

namespace interpreter {
namespace {

// The offset of each active lane's first element, if each team is whole and has one good pointer.
bool find_first_offsets(Machine& machine, const Op& op, const Spot& base, u32 team, Strides strides,
                        u64* offsets) {
    const Matrix matrix(op, MATRIX);
    const Columns& pointers = machine.columns_of(op.in[0]);
    if (machine.has_any(pointers, Errors)) return false;
    const u64 *bits = pointers.column(Bits), misfit = u64(op.immediate[ALIGNMENT]) - 1;
    const Range range = machine.range;
    for (u32 lane = 0; lane < team; ++lane)
        offsets[range.first + lane] = strides.distance(matrix, lane);
    u64 differs = 0;
    for (std::size_t first = range.end; first > range.first;) {
        first -= team;
        const u64 start = u64(base.offset) + (bits[first] - bits[range.first]);
        differs |= start & misfit;
        for (u32 lane = 0; lane < team; ++lane) {
            differs |= bits[first + lane] ^ bits[first];
            offsets[first + lane] = start + offsets[range.first + lane];
        }
    }
    return !differs;
}

}  // namespace

bool load_for_all_teams(Machine& machine, const Op& op) {
    const Matrix matrix(op, MATRIX);
    const u32 team = matrix.is_workgroup ? machine.shape.lanes : machine.shape.subgroup_size;
    const Slot& stride = machine.slots[op.in[1]];
    const Range range = machine.range;
    if (op.immediate[TENSOR] || op.immediate[0] == VARIABLE || machine.shape.layout ||
        machine.trace || !machine.is_solid() || range.first % team || range.end % team ||
        matrix.size() % team || (team % matrix.columns && matrix.columns % team) ||
        !stride.is_uniform || !stride.cell.is_exact() || stride.cell.bits >> 32)
        return false;
    const Strides strides(op, stride.cell.bits);
    const Cell pointer = machine.slots[op.in[0]][machine.active[0]];
    if (!pointer.is_exact() || strides.pitch % u64(op.immediate[ALIGNMENT])) return false;
    const Spot base =
        machine.resolve(op, machine.active[0], pointer, op.immediate[0], op.immediate[1]);
    const Borrowed offsets(machine.registers, machine.shape.lanes);
    if (!base.memory ||
        !find_first_offsets(machine, op, base, team, strides, offsets->column(Bits)))
        return false;
    const Extent& extent = offsets->extent(range);
    const i64 reach = i64(strides.distance(matrix, matrix.size() - team)) + op.format.bytes;
    if (extent.low < std::max(base.start, base.memory->start) ||
        extent.high > std::min(base.end, base.memory->end) - reach)
        return false;
    const Access access{machine.order.now, op.site, 0,
                        matrix.is_workgroup ? ByWorkgroup : BySubgroup};
    Places places{&*offsets,
                  &machine.registers,
                  0,
                  range,
                  false,
                  access,
                  matrix.is_workgroup ? 0 : ~(team - 1),
                  1};
    for (u32 at = 0; at < op.out.count; ++at) {
        Columns* const made = &machine.output(op.out[at]);
        places.shift = strides.distance(matrix, at * team);
        if (machine.has_idle_readers(machine.slots[op.out[at]]) ||
            !machine.load_many(op, *base.memory, places, &made))
            return false;
    }
    machine.work += 29 * matrix.size() * (range.size() / team);
    return true;
}

}  // namespace interpreter
