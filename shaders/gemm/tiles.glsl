// What the two cooperative-matrix kernels share, whose matrices have the scope SCOPE.
#define MatrixA coopmat<ELEMENT, SCOPE, TILE_M, TILE_K, gl_MatrixUseA>
#define MatrixB coopmat<B_ELEMENT, SCOPE, TILE_K, TILE_N, gl_MatrixUseB>
#define MatrixC coopmat<ACCUMULATOR, SCOPE, TILE_M, TILE_N, gl_MatrixUseAccumulator>

#define FOR_OWN_SHARE(i, count) \
    for (uint i = gl_LocalInvocationIndex; i < (count); i += gl_WorkGroupSize.x)

#ifdef SATURATE
#define multiply_add(x, y, z) coopMatMulAdd(x, y, z, gl_MatrixOperandsSaturatingAccumulation)
#else
#define multiply_add coopMatMulAdd
#endif

// Only the addition of C saturates, so there the sum starts from C.
#ifdef SATURATE
#define first_sum(row, column) load_c(row, column)
#else
#define first_sum(row, column) MatrixC(0)
#endif

#if defined(NO_BETA)
#define apply_alpha_and_beta(sum, row, column) sum = sum * ACCUMULATOR(gemm_alpha)
#elif defined(ANY_STORAGE) && !defined(SATURATE)
#define apply_alpha_and_beta(sum, row, column) \
    sum = sum * ACCUMULATOR(gemm_alpha);       \
    if (gemm_beta != 0) sum = sum + load_c(row, column) * ACCUMULATOR(gemm_beta)
#else
#define apply_alpha_and_beta(sum, row, column)
#endif

// Whether an operand has to pass through shared memory, whatever its pitch and size.
#if defined(A_INDEX) || defined(LOAD_SHARED)
#define A_STAGED 1
#else
#define A_STAGED 0
#endif
#if defined(B_INDEX) || defined(LOAD_SHARED)
#define B_STAGED 1
#else
#define B_STAGED 0
#endif
#if defined(C_INDEX) || defined(LOAD_SHARED)
#define C_STAGED 1
#else
#define C_STAGED 0
#endif
