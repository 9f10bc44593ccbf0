// Which variables an invocation that waits at a block may still read.
//
// Writing to a variable while some lanes are idle means keeping their values, which costs a copy.
// Usually they will never read it: they have left the loop, or returned from the inlined function.
#include "program.hpp"

namespace interpreter {
namespace {

constexpr u64 MAX_WORDS = 1 << 22;  // beyond this, every variable counts as live everywhere

void mark(u64* set, u64 slot, bool is_live) {
    set[slot / 64] = (set[slot / 64] & ~(u64{1} << slot % 64)) | u64(is_live) << slot % 64;
}

// Takes the set from after an operation to before it.
void step_back(const Program& program, const Op& op, u64* live, bool sees_writes) {
    const Role role = op.operation->role;
    const bool fills = role == Role::Writes && op.in.count == 1;
    for (u32 slot : op.out)
        if (sees_writes && program.is_pinned[slot]) mark(live, slot, false);
    for (i64 at = 0; (role == Role::Reads || (fills && sees_writes)) && at < op.immediate[1]; ++at)
        mark(live, u64(op.immediate[0] + at), !fills);
    for (u32 slot : op.in)
        if (program.is_pinned[slot]) mark(live, slot, true);
}

}  // namespace

void Program::find_live_slots() {
    const auto last_pinned = std::find(is_pinned.rbegin(), is_pinned.rend(), true);
    const std::size_t words = std::size_t(is_pinned.rend() - last_pinned) / 64 + 1;
    if (words * blocks.size() > MAX_WORDS) {
        live_.assign(words, ~u64{0});
        return;
    }
    live_words_ = words;
    live_.resize(words * blocks.size());
    // What a callback reads may be needed at any time, and a callback keeps all variables.
    const u32 main_end = blocks[0].routine_end;
    std::vector<u64> always(words), live(words);
    for (std::size_t at = blocks[main_end - 1].last + 1; at < ops.size(); ++at)
        step_back(*this, ops[at], always.data(), false);
    std::fill(live_.begin() + std::ptrdiff_t(main_end * words), live_.end(), ~u64{0});
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (u32 block = main_end; block--;) {
            std::fill(live.begin(), live.end(), 0);
            for (i64 target : targets(blocks[block]))
                for (std::size_t at = 0; at < words; ++at)
                    live[at] |= live_[u64(target) * words + at];
            for (u32 at = blocks[block].last + 1; at-- > blocks[block].first;)
                step_back(*this, ops[at], live.data(), true);
            for (std::size_t at = 0; at < words; ++at) {
                u64& known = live_[block * words + at];
                has_grown |= ((live[at] | always[at]) & ~known) != 0;
                known |= live[at] | always[at];
            }
        }
    }
}

}  // namespace interpreter
