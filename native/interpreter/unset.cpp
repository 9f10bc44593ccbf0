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
    if (is_undefined(cell.tag) && is_new(use, op))
        report(use, op, lane, {i64(flaw_of(cell.tag)), origin_of(cell.tag)});
}

}  // namespace interpreter
