#include "linear.hpp"

namespace interpreter {
namespace {

// Numbers up to this size can be added and multiplied in pairs without overflow.
constexpr i64 SMALL = i64{1} << 31;

// Finding an extent costs as much as an operation, so it pays only for columns that are used again.
constexpr u32 REQUESTS_FOR_AN_EXTENT = 3;

struct Operands {
    const Slot& varying;
    const Cell& uniform;
    bool is_first_varying;

    Operands(const Machine& machine, const Op& op)
        : Operands(machine.slots[op.in[0]], machine.slots[op.in[1]]) {}
    Operands(const Slot& a, const Slot& b)
        : varying(a.is_uniform ? b : a),
          uniform(a.is_uniform ? a.cell : b.cell),
          is_first_varying(!a.is_uniform) {}

    bool are_plain(const Machine& machine, const Op& op) const {
        return varying.columns->has_only_bits() && uniform.is_exact() && !uniform.tag &&
               machine.is_solid() && machine.may_share(machine.slots[op.out[0]]);
    }

    // The greatest value of the varying operand, if it is known to be small and not negative.
    std::optional<i64> greatest(const Machine& machine) const {
        Columns& columns = *varying.columns;
        if (!columns.memo.range.size() && ++columns.memo.requests < REQUESTS_FOR_AN_EXTENT)
            return {};
        const Extent& extent = columns.extent(machine.range);
        if (extent.low < 0 || extent.high >= SMALL || varying.addend >= u64(SMALL - extent.high))
            return {};
        return extent.high + i64(varying.addend);
    }
};

void refer_to_multiple(Machine& machine, const Op& op, const Slot& slot, u64 factor, u64 addend) {
    Columns& columns = *slot.columns;
    machine.refer(op.out[0],
                  factor == 1 ? columns : machine.registers.scaled(columns, machine.range, factor),
                  slot.addend * factor + addend);
}

}  // namespace

bool add_linearly(Machine& machine, const Op& op) {
    const Operands operands(machine, op);
    if (!operands.are_plain(machine, op)) return false;
    const u64 addend = operands.uniform.bits;
    // A sum of 64 bits wraps around just as the addend does.
    if (op.type != U64) {
        const std::optional<i64> greatest = operands.greatest(machine);
        if (!greatest || u64(*greatest) + addend > op.mask) return false;
    }
    refer_to_multiple(machine, op, operands.varying, 1, addend);
    return true;
}

bool multiply_linearly(Machine& machine, const Op& op) {
    const Operands operands(machine, op);
    const u64 factor = operands.uniform.bits;
    if (!operands.are_plain(machine, op) || !factor || factor >= SMALL || factor >= op.widths.sign)
        return false;
    const std::optional<i64> greatest = operands.greatest(machine);
    if (!greatest || u64(*greatest) * factor >= op.widths.sign) return false;
    refer_to_multiple(machine, op, operands.varying, factor, 0);
    return true;
}

bool index_linearly(Machine& machine, const Op& op) {
    const Operands operands(machine, op);
    if (!operands.are_plain(machine, op)) return false;
    const u64 stride = op.widths.immediate[0];
    const u64 length = std::min({op.widths.immediate[1], op.widths.sign, u64(SMALL)});
    if (operands.is_first_varying) {
        if (operands.uniform.bits >= length) return false;
        refer_to_multiple(machine, op, operands.varying, 1, operands.uniform.bits * stride);
        return true;
    }
    const std::optional<i64> greatest = operands.greatest(machine);
    if (!greatest || u64(*greatest) >= length || !stride || stride >= SMALL) return false;
    refer_to_multiple(machine, op, operands.varying, stride, operands.uniform.bits);
    return true;
}

}  // namespace interpreter
