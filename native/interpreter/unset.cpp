// An undefined value may be copied and computed with. It matters where it has an effect.
#include "machine.hpp"

namespace interpreter {

u32 Machine::steered_by(const Op& branch, u32 tag) {
    if (flaw_of(tag) == Flaw::Steered) return tag;
    const auto found = std::find(steerings_.begin(), steerings_.end(), std::pair{&branch, tag});
    const u32 number = u32(found - steerings_.begin());
    if (found == steerings_.end()) steerings_.emplace_back(&branch, tag);
    return tag_of(Flaw::Steered, number);
}

void Machine::check_defined(Kind use, const Op& op, u32 lane, const Cell& cell) {
    if (flaw_of(cell.tag) == Flaw::Steered) {
        const auto [branch, tag] = steerings_[origin_of(cell.tag)];
        return check_defined(Kind::UndefinedBranch, *branch, lane, open_value(tag));
    }
    if (use == Kind::UndefinedOutput && is_unwritten_copy(cell)) {
        if (flaw_of(cell.tag) == Flaw::Unwritten) return;
        use = Kind::UnsetMember;
    }
    if (!is_undefined(cell.tag) || !is_new(use, op)) return;
    if (flaw_of(cell.tag) != Flaw::Unwritten)
        return report(use, op, lane, {i64(flaw_of(cell.tag)), origin_of(cell.tag)});
    const UnwrittenRead& read = unwritten_reads_[origin_of(cell.tag)];
    report(use, op, lane, {i64(Flaw::Unwritten), read.site, read.memory, read.offset});
}

// The tag leads to the load. Once the list is full, later loads are shown as the last one in it.
void Machine::mark_unwritten(const Op& op, const Spot& spot, Cell& cell) {
    constexpr std::size_t MAX_READS = 1 << 20;
    if (unwritten_reads_.size() < MAX_READS)
        unwritten_reads_.push_back({op.site, spot.memory->index, spot.offset});
    cell.open();
    cell.tag = tag_of(Flaw::Unwritten, u32(unwritten_reads_.size() - 1));
    cell.grain = ONLY_COPIED;
}

}  // namespace interpreter
