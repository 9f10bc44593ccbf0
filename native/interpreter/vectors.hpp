// Lets one plain loop run with the widest vector instructions that the CPU has.
//
// `vectorized(loop)` compiles its lambda once for each instruction set, and picks one at run time.
// The compiler does the vectorizing, so a loop's body must not branch, and should keep to 64-bit
// values. Every instruction set gives the same bits, except where a loop asks for fused products.
#pragma once

#include <cstddef>

#include "cell.hpp"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(COOPCHECK_BASELINE_ONLY)
#define HAS_WIDER_VECTORS 1
#endif

// Promises that no iteration of the next loop reads what another one writes.
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#elif defined(__GNUC__)
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT __pragma(loop(ivdep))
#endif

#define FOR_RANGE(i, range) \
    INDEPENDENT for (std::size_t i = (range).first; (i) < (range).end; ++(i))

// For a range of whole vectors. Saying so spares the compiler a loop for the remainder.
#define FOR_VECTORS(i, range)                                                                  \
    INDEPENDENT for (std::size_t i = (range).first, count_ = (range).size() / VECTOR * VECTOR, \
                     done_ = 0;                                                                \
                     done_ < count_; ++done_, ++(i))

namespace interpreter {

// Baseline is SSE2 or NEON. With None, each lane goes through the scalar definitions.
enum class Vectors { None, Baseline, Avx2, Avx512 };
Vectors widest_vectors();
extern Vectors vectors;  // only tests change it

constexpr std::size_t VECTOR = 8;  // lanes in the widest vector
constexpr std::size_t whole_vectors(std::size_t lanes) {
    return (lanes + VECTOR - 1) / VECTOR * VECTOR;
}

struct Range {
    std::size_t first = 0, end = 0;

    HOT std::size_t size() const { return end - first; }
};

// Each takes a copy of the loop, so that the compiler can keep what it captured in registers.
#ifdef HAS_WIDER_VECTORS
#define WITH_AVX2 __attribute__((target("avx2,fma,bmi,bmi2"), flatten, noinline))
#define WITH_AVX512                                                                         \
    __attribute__((target("avx2,fma,bmi,bmi2,avx512f,avx512dq,avx512vl,avx512bw"), flatten, \
                   noinline))

template <class Loop>
WITH_AVX2 auto with_avx2(const Loop& given) {
    const Loop loop = given;
    return loop();
}

template <class Loop>
WITH_AVX512 auto with_avx512(const Loop& given) {
    const Loop loop = given;
    return loop();
}
#endif

template <class Loop>
COLD auto with_baseline(const Loop& given) {
    const Loop loop = given;
    return loop();
}

template <class Loop>
HOT auto vectorized(const Loop& loop) {
#ifdef HAS_WIDER_VECTORS
    if (vectors == Vectors::Avx2) return with_avx2(loop);
    if (vectors == Vectors::Avx512) return with_avx512(loop);
#endif
    return with_baseline(loop);
}

// Conversions of whole numbers below 2^52, for which AVX2 has no instruction.
HOT double small_to_double(u64 value) { return bit_cast<double>(value | 0x433ull << 52) - 0x1p52; }
HOT u64 double_to_small(double value) { return bit_cast<u64>(value + 0x1p52) & low_bits(52); }

// Whether any active lane holds something other than `usual`.
HOT bool any_active(const u64* values, const u64* is_active, Range range, u64 usual = 0) {
    return vectorized([=] {
        u64 found = 0;
        FOR_VECTORS(i, range) found |= (values[i] ^ usual) & is_active[i];
        return found;
    });
}

}  // namespace interpreter
