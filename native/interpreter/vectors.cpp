#include "vectors.hpp"

namespace interpreter {

Vectors widest_vectors() {
#ifdef HAS_WIDER_VECTORS
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return Vectors::Baseline;
    const bool has_avx512 =
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return has_avx512 ? Vectors::Avx512 : Vectors::Avx2;
#else
    return Vectors::Baseline;
#endif
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it only asks the CPU.
Vectors vectors = widest_vectors();

}  // namespace interpreter
