// An undefined value may be copied and computed with. It matters where it has an effect.
#include "machine.hpp"

namespace interpreter {

void Machine::check_defined(Kind use, const Op& op, u32 lane, const Cell& cell) {
    if (is_undefined(cell.tag) && is_new(use, op)) report(use, op, lane, {i64(flaw_of(cell.tag)), origin_of(cell.tag)});
}

}  // namespace interpreter
