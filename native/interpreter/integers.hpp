// What the operations on integers share. A result is exact, or else open.
#pragma once

#include "lanewise.hpp"

namespace interpreter {

HOT Cell from(const At& at, u64 bits, const Cell& a, const Cell& b) {
    return Cell{bits & at.op.mask,     are_exact(a, b) ? 0 : OPEN, 0, 0, 0, None,
                std::max(a.tag, b.tag)};
}

HOT Cell flawed(const At& at, Flaw flaw, Cell made, const Cell& cause) {
    if (!at.machine.is_consequence(cause)) made.tag = std::max(made.tag, tag_of(flaw, at.op.site));
    made.open();
    return made;
}

#define SIGNED(cell) at.op.extended((cell).bits)
#define SIMPLE(name, expression) \
    SCALAR(name) { return from(at, u64(expression), a, b); }
#define UNARY(name, expression) \
    SCALAR(name) { return from(at, u64(expression), a, a); }

}  // namespace interpreter
