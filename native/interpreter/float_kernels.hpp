// Vector loops for the common float operations. lanewise.hpp has their contract.
#pragma once

#include "lanewise.hpp"

namespace interpreter {

Progress add_kernel(const Op& op, const Lanes& lanes);
Progress subtract_kernel(const Op& op, const Lanes& lanes);
Progress multiply_kernel(const Op& op, const Lanes& lanes);
Progress term_kernel(const Op& op, const Lanes& lanes);
Progress fuse_kernel(const Op& op, const Lanes& lanes);
Progress negate_kernel(const Op& op, const Lanes& lanes);
Progress absolute_kernel(const Op& op, const Lanes& lanes);
Progress min_kernel(const Op& op, const Lanes& lanes);
Progress max_kernel(const Op& op, const Lanes& lanes);
Progress compare_kernel(const Op& op, const Lanes& lanes);
Progress convert_kernel(const Op& op, const Lanes& lanes);
Progress from_integer_kernel(const Op& op, const Lanes& lanes);
Progress bitcast_kernel(const Op& op, const Lanes& lanes);

// Does what `decode` does, to cells that have only bits so far.
void decode_all(Columns& cells, Range range, Type type, bool keeps_subnormals);

}  // namespace interpreter
