// What the loads and stores of matrices share.
#pragma once

#include "matrices.hpp"

namespace interpreter {

// Where the immediates are. The first two are the object and an offset. A transfer by a stride has
// TENSOR at 0, and its unit is that of the stride.
enum : u32 {
    ALIGNMENT = 2,
    UNIT,
    MATRIX,
    IS_COLUMN_MAJOR = 8,
    OPERANDS,
    LANES,
    TENSOR,
    SCALAR_DECODE = 20,
    VECTOR_DECODE
};

// Of a transfer by a stride, in bytes.
struct Strides {
    u64 pitch, down, across;

    Strides(const Op& op, u64 stride)
        : pitch(stride * u64(op.immediate[UNIT])),
          down(op.immediate[IS_COLUMN_MAJOR] ? u64(op.format.bytes) : pitch),
          across(op.immediate[IS_COLUMN_MAJOR] ? pitch : u64(op.format.bytes)) {}

    u64 distance(const Matrix& matrix, u32 element) const {
        return element / matrix.columns * down + element % matrix.columns * across;
    }
};

// Returns false if the load needs a closer look. It may then have read some elements already.
bool load_for_all_teams(Machine& machine, const Op& op);

}  // namespace interpreter
