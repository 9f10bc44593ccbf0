// The product of two dense matrices of doubles.
#pragma once

#include <cstddef>

namespace interpreter {

struct GemmSizes {
    std::size_t m, n, k;
};

// All three matrices lie row by row. `panel` is scratch space for PANEL_COLUMNS * k numbers.
// Each element is summed in the order of k, with fused products where the CPU has them.
constexpr std::size_t PANEL_COLUMNS = 16;
void gemm(const double* a, const double* b, double* c, GemmSizes sizes, double* panel);

}  // namespace interpreter
