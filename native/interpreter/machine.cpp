#include "machine.hpp"

#include <numeric>

namespace interpreter {
namespace {

constexpr u64 MAX_REGISTER_BYTES = u64{1} << 31;
constexpr u64 COST_OF_A_STEP = 12;

u32 log2_of(u32 power) { return power > 1 ? 1 + log2_of(power / 2) : 0; }

void join(std::vector<u16>& lanes, const std::vector<u16>& more) {
    const auto middle = lanes.insert(lanes.end(), more.begin(), more.end());
    std::inplace_merge(lanes.begin(), middle, lanes.end());
}

}  // namespace

Machine::Machine(const Program& program, Shape shape)
    : program(program),
      shape(shape),
      subgroup_bits(log2_of(shape.subgroup_size)),
      order(shape.lanes, subgroup_bits),
      reported_(program.ops.size()),
      loops_(program.blocks.size()),
      unsure_(shape.lanes) {
    // The odd cell keeps the slots from competing for the same lines of the cache.
    const u64 constants = program.constants.size(), pitch = shape.lanes + 2;
    const u64 count = constants + (program.is_pinned.size() - constants) * pitch + 1;
    if (count * sizeof(Cell) > MAX_REGISTER_BYTES)
        throw Refusal("its variables would take more than 2 GiB");
    cells_.reset(static_cast<Cell*>(std::calloc(std::size_t(count), sizeof(Cell))));
    if (!cells_) throw std::bad_alloc();
    for (u64 slot = 0; slot < program.is_pinned.size(); ++slot) {
        const u64 first = slot < constants ? slot : constants + (slot - constants) * pitch;
        slots.push_back({cells_.get() + first, 0, program.is_pinned[slot]});
    }
    for (const Constant& constant : program.constants) share(constant.slot, constant.cell);
}

void Machine::report(Kind kind, const Op& op, u32 lane, std::vector<i64> values) {
    if (!is_new(kind, op)) return;
    reported_[op.index] |= u32{1} << int(kind);
    has_error |= kind < Kind::Note;
    events.push_back({kind, op.site, lane, group_, std::move(values)});
}

bool Machine::run_group(i64 number, std::array<u32, 3> id) {
    group_ = number, group_id = id, live_ = shape.lanes, work_before_group_ = work;
    order.start_group(number);
    for (Memory& memory : memories)
        if (memory.is_shared) memory.clear();
    std::fill(unsure_.begin(), unsure_.end(), Doubt{});
    unsure_count_ = 0;
    std::vector<u16> all(shape.lanes);
    std::iota(all.begin(), all.end(), u16{0});
    try {
        execute(0, std::move(all));
        return true;
    } catch (const Abandoned&) {
        for (Memory& memory : memories) memory.is_unsettled |= memory.watched_end > 0;
    } catch (const Trace::Full&) {
    }
    return false;
}

// Always runs the earliest block that any lane waits at, which reconverges as early as can be.
void Machine::execute(u32 routine, std::vector<u16> lanes) {
    const Span<const u16> callers = active;
    Waiting waiting;
    for (u32 current = routine, previous = routine; !lanes.empty();) {
        const Block& block = program.blocks[current];
        active = {lanes.data(), u32(lanes.size())};
        if (unsure_count_) rejoin(current);
        if (block.loop_end) watch_loop(current, previous);
        const Op* branch = &program.ops[block.last];
        for (const Op* op = &program.ops[block.first]; op != branch; ++op) {
            if (trace && op->operation->scalar)
                run_traced(*op);
            else
                op->operation->run(*this, *op);
            const bool is_shared = op->out.count && !slots[op->out[0]].mask;
            work += COST_OF_A_STEP + (is_shared ? 0 : active.count * op->operation->cost);
        }
        work += COST_OF_A_STEP;
        previous = current;

        if (!branch->immediate[0]) {
            if (!routine) live_ -= active.count;
        } else if (!branch->in.count ||
                   (!slots[branch->in[0]].mask && slots[branch->in[0]][0].is_exact())) {
            current = target_of(*branch, previous, lanes[0]);
            if (waiting.empty() || current < waiting.begin()->first) continue;
            join(waiting[current], lanes);
        } else {
            work += 3 * active.count;
            std::pair<u32, std::vector<u16>> ways[2];
            for (u16 lane : lanes) {
                const u32 target = target_of(*branch, previous, lane);
                auto& way = ways[!ways[0].second.empty() && ways[0].first != target];
                if (way.first != target && !way.second.empty())
                    join(waiting[way.first], way.second), way.second.clear();
                if (way.second.empty()) way.first = target, way.second.reserve(lanes.size());
                way.second.push_back(lane);
            }
            for (auto& [target, taking] : ways) {
                if (!taking.empty() && !waiting.try_emplace(target, std::move(taking)).second)
                    join(waiting[target], taking);
            }
        }
        if (waiting.empty()) break;
        current = waiting.begin()->first, lanes = std::move(waiting.begin()->second);
        waiting.erase(waiting.begin());
    }
    active = callers;
}

// The first target is the default one. The values that select the others follow the targets.
u32 Machine::target_of(const Op& branch, u32 block, u32 lane) {
    const i64 count = branch.immediate[0];
    if (!branch.in.count) return u32(branch.immediate[1]);
    const Cell& selector = slots[branch.in[0]][lane];
    if (!selector.is_exact()) become_unsure(block, lane, selector);
    for (i64 way = 1; way < count; ++way)
        if (u64(branch.immediate[std::size_t(count + way)]) == selector.bits)
            return u32(branch.immediate[std::size_t(1 + way)]);
    return u32(branch.immediate[1]);
}

}  // namespace interpreter
