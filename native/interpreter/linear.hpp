// Integer operations that are linear in their one varying operand, without a loop over the lanes.
//
// They change a slot's addend, and reuse columns that were scaled before. The least and the
// greatest of the lanes show that none of them wraps around, or leaves its array.
#pragma once

#include "machine.hpp"

namespace interpreter {

// Each returns false if it does not apply, and has then done nothing.
bool add_linearly(Machine& machine, const Op& op);
bool multiply_linearly(Machine& machine, const Op& op);
bool index_linearly(Machine& machine, const Op& op);

template <bool (*shortcut)(Machine&, const Op&), Handler otherwise>
void first_try(Machine& machine, const Op& op) {
    const bool has_one_varying =
        machine.slots[op.in[0]].is_uniform != machine.slots[op.in[1]].is_uniform;
    if (!has_one_varying || !shortcut(machine, op)) otherwise(machine, op);
}

}  // namespace interpreter
