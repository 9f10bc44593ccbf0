#include "lanewise.hpp"

namespace interpreter {
namespace {

void merge_tags(const Lanes& lanes) {
    const u64 *a = lanes.a.or_zeros(Tags), *b = lanes.b.or_zeros(Tags), *c = lanes.c.or_zeros(Tags);
    const u64* is_active = lanes.is_active;
    u64* made = lanes.made.claim(Tags);
    const u64 found = vectorized([=, range = lanes.range] {
        u64 any = 0;
        FOR_VECTORS(i, range) {
            made[i] = u64(std::max(std::max(i64(a[i]), i64(b[i])), i64(c[i])));
            any |= made[i] & is_active[i];
        }
        return any;
    });
    if (!found) lanes.made.drop(Tags);
}

}  // namespace

void run_lanes(Machine& machine, const Op& op, u32 first, u32 second, u32 third, Kernel kernel) {
    const Columns &a = machine.columns_of(first), &b = machine.columns_of(second),
                  &c = machine.columns_of(third);
    Columns& made = *machine.registers.take();
    const Lanes lanes{a, b, c, made, machine.range, machine.is_active, machine.hints[op.index]};
    const Progress progress = kernel && machine.is_dense() ? kernel(op, lanes) : Progress::Nothing;
    if (progress != Progress::Nothing && (a.has(Tags) | b.has(Tags) | c.has(Tags)))
        merge_tags(lanes);
    if (progress != Progress::All) {
        const Scalar function = op.operation->scalar;
        for (u32 lane : machine.active) {
            if (progress == Progress::Some && !lanes.is_left()[lane]) continue;
            const Cell x = a[lane];
            Cell cell =
                function(At{machine, op, lane}, x, &b == &a ? x : b[lane], &c == &a ? x : c[lane]);
            cell.node = 0;  // that column is in use, and a traced lane does not come here
            made.set(lane, cell);
        }
    }
    machine.assign(op.out[0], &made);
}

}  // namespace interpreter
