#include "gemm.hpp"

#include "vectors.hpp"

#if defined(__GNUC__)
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

namespace interpreter {
namespace {

template <bool fuses>
HOT double multiply_add(double a, double b, double c) {
    return fuses ? std::fma(a, b, c) : a * b + c;
}

// The sums of one tile stay in vector registers for the whole of k.
template <std::size_t rows, std::size_t columns, bool fuses>
HOT void multiply_tile(const double* __restrict a, const double* __restrict panel,
                       double* __restrict c, GemmSizes sizes) {
    double sums[rows][columns] = {};
    for (std::size_t k = 0; k < sizes.k; ++k) {
        UNROLLED for (std::size_t row = 0; row < rows; ++row) {
            const double factor = a[row * sizes.k + k];
            UNROLLED for (std::size_t column = 0; column < columns; ++column) {
                sums[row][column] =
                    multiply_add<fuses>(factor, panel[k * columns + column], sums[row][column]);
            }
        }
    }
    UNROLLED for (std::size_t row = 0; row < rows; ++row) {
        UNROLLED for (std::size_t column = 0; column < columns; ++column) {
            c[row * sizes.n + column] = sums[row][column];
        }
    }
}

// Does as many columns as make whole panels, from `first` on, and returns the next one.
template <std::size_t rows, std::size_t columns, bool fuses>
HOT std::size_t multiply_panels(const double* a, const double* b, double* c, GemmSizes sizes,
                                double* panel, std::size_t first) {
    for (; first + columns <= sizes.n; first += columns) {
        for (std::size_t k = 0; k < sizes.k; ++k)
            std::memcpy(panel + k * columns, b + k * sizes.n + first, columns * sizeof(double));
        std::size_t row = 0;
        for (; row + rows <= sizes.m; row += rows)
            multiply_tile<rows, columns, fuses>(a + row * sizes.k, panel, c + row * sizes.n + first,
                                                sizes);
        for (; row < sizes.m; ++row)
            multiply_tile<1, columns, fuses>(a + row * sizes.k, panel, c + row * sizes.n + first,
                                             sizes);
    }
    return first;
}

template <std::size_t rows, std::size_t columns, bool fuses>
HOT void multiply_all(const double* a, const double* b, double* c, GemmSizes sizes, double* panel) {
    std::size_t done = multiply_panels<rows, columns, fuses>(a, b, c, sizes, panel, 0);
    if (columns > 8) done = multiply_panels<rows, 8, fuses>(a, b, c, sizes, panel, done);
    if (columns > 4) done = multiply_panels<rows, 4, fuses>(a, b, c, sizes, panel, done);
    multiply_panels<rows, 1, fuses>(a, b, c, sizes, panel, done);
}

#ifdef HAS_WIDER_VECTORS
WITH_AVX2 void gemm_avx2(const double* a, const double* b, double* c, GemmSizes sizes,
                         double* panel) {
    multiply_all<4, 12, true>(a, b, c, sizes, panel);
}

WITH_AVX512 void gemm_avx512(const double* a, const double* b, double* c, GemmSizes sizes,
                             double* panel) {
    multiply_all<8, PANEL_COLUMNS, true>(a, b, c, sizes, panel);
}
#endif

}  // namespace

void gemm(const double* a, const double* b, double* c, GemmSizes sizes, double* panel) {
#ifdef HAS_WIDER_VECTORS
    // Without vectors, too, the products are fused where they would be with them.
    const Vectors own = vectors == Vectors::None ? widest_vectors() : vectors;
    if (own == Vectors::Avx2) return gemm_avx2(a, b, c, sizes, panel);
    if (own == Vectors::Avx512) return gemm_avx512(a, b, c, sizes, panel);
#endif
#ifdef __aarch64__
    multiply_all<4, 8, true>(a, b, c, sizes, panel);
#else
    multiply_all<4, 4, false>(a, b, c, sizes, panel);
#endif
}

}  // namespace interpreter
