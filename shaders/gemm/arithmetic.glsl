// What surrounds a real product: the parts of a complex one, alpha, beta and saturation.

// Evaluates a real product once, or twice to make this workgroup's part of a complex one.
#ifdef COMPLEX_PARTS
#define over_parts(product, Scalar)               \
    ((a_part = 0, b_part = c_part, product) +      \
     (a_part = 1, b_part = 1 - c_part, product) * Scalar(c_part == 0 ? -1.0 : 1.0))
#else
#define over_parts(product, Scalar) (product)
#endif

#ifdef ANY_STORAGE
#define gemm_alpha SUM_FROM_BITS(p.alpha)
#define gemm_beta SUM_FROM_BITS(p.beta)
#endif

#ifdef SATURATE
int saturating_sum(int x, int y) {
    return y > 0 ? min(x, 0x7FFFFFFF - y) + y : max(x, -0x7FFFFFFF - 1 - y) + y;
}

uint saturating_sum(uint x, uint y) { return min(x, ~y) + y; }
#endif

// An element of C, given that of A * B. With a beta of 0, C is not read.
SUM with_alpha_and_beta(SUM sum, uint row, uint column) {
#if defined(SATURATE)
    return saturating_sum(c_or_zero(row, column), sum);
#elif defined(ANY_STORAGE)
    return gemm_alpha * sum + (gemm_beta == 0 ? SUM(0) : gemm_beta * c_or_zero(row, column));
#else
    return sum;
#endif
}
