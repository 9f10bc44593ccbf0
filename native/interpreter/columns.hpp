// Many cells, with one array for each field, so that vector loops can run over them.
//
// Most fields are zero most of the time: an integer that is exact has nothing but its bits. So a
// column is either present or absent, and an absent one counts as zeros and costs nothing.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "vectors.hpp"

namespace interpreter {

// Spreads has a cell's variance. Terms has a cell's additions, grain and form, in this order from
// the lowest bit.
enum Field : u32 { Bits, Errors, Spreads, Excesses, Terms, Tags, Nodes };
inline constexpr Field ALL_FIELDS[] = {Bits, Errors, Spreads, Excesses, Terms, Tags, Nodes};
constexpr std::size_t FIELDS = std::size(ALL_FIELDS);
constexpr int GRAIN_SHIFT = 16, FORM_SHIFT = 24;

constexpr std::size_t MAX_LANES = 4096;
alignas(64) inline constexpr u64 ZERO_COLUMN[MAX_LANES] = {};

// Reads a T at `base + scale * (offsets[i] + shift)` for each i. `step` is as Columns::step says.
template <class T, int scale = 1>
void fetch(const void* base, u64 shift, const u64* offsets, Range range, u64 step, u64* made) {
    const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(base) + scale * shift;
    auto address = [=](std::size_t i) {
        return reinterpret_cast<const u8*>(start + scale * offsets[i]);
    };
    auto read = [=](std::size_t i, std::size_t next = 0) {
        T value;
        std::memcpy(&value, address(i) + next * sizeof value, sizeof value);
        return u64{value};
    };
    auto in_vectors = [=](auto stride) {
        vectorized([=] {
            for (std::size_t i = range.first; i < range.end; i += VECTOR) {
                u64 values[VECTOR];
                for (std::size_t lane = 0; lane < VECTOR; ++lane)
                    values[lane] = read(i, lane * stride);
                for (std::size_t lane = 0; lane < VECTOR; ++lane) made[i + lane] = values[lane];
            }
        });
    };
    if (step == 0) return in_vectors(std::integral_constant<std::size_t, 0>());
    if (step == sizeof(T) / scale) return in_vectors(std::integral_constant<std::size_t, 1>());
    // On many CPUs, plain loads are quicker than the vector instruction that gathers.
    std::size_t i = range.first;
    for (; i + VECTOR <= range.end; i += VECTOR)
        for (std::size_t lane = 0; lane < VECTOR; ++lane) made[i + lane] = read(i + lane);
    for (; i < range.end; ++i) made[i] = read(i);
}

constexpr u64 IRREGULAR = u64{1} << 62;
u64 step_of(const u64* values, Range range);

// Of some integers, taken as signed.
struct Extent {
    i64 low, high;
    u64 any_bits;  // those that are set in at least one
};

Extent extent_of(const u64* values, Range range);

class Columns {
public:
    u32 users = 0;  // for its pool

    // What has been found out about the bits of a register, for as long as they do not change.
    struct Memo {
        u32 requests = 0;
        Range range;  // that the rest is about; empty at first
        Extent extent{};
        Columns* scaled = nullptr;  // the same, times the factor
        u64 factor = 0;
        std::optional<u64> step;
    } memo;

    HOT const Extent& extent(Range range) {
        if (memo.range.first != range.first || memo.range.end != range.end)
            memo.range = range, memo.extent = extent_of(column(Bits), range), memo.factor = 0,
            memo.step.reset();
        return memo.extent;
    }

    // By how much the bits rise from each lane to the next within each vector, or IRREGULAR.
    HOT u64 step(Range range) {
        extent(range);
        if (!memo.step) memo.step = step_of(column(Bits), range);
        return *memo.step;
    }

    std::size_t size() const { return size_; }
    // Afterwards only the bits are present, and they are arbitrary.
    HOT void reset(std::size_t size) {
        if (size > capacity_) allocate(size);
        size_ = size, present_ = 1 << Bits;
    }
    // Keeps the cells. The new ones are arbitrary.
    void grow(std::size_t size);

    HOT bool has(Field field) const { return present_ >> field & 1; }
    HOT bool has_only_bits() const { return present_ == 1 << Bits; }
    // Each has room for whole vectors.
    HOT u64* column(Field field) { return data_ + field * pitch_; }
    HOT const u64* column(Field field) const { return data_ + field * pitch_; }
    // Only for the columns of a register.
    HOT const u64* or_zeros(Field field) const { return has(field) ? column(field) : ZERO_COLUMN; }
    // Makes it present, for a caller that will write every lane that matters.
    HOT u64* claim(Field field) { return present_ |= 1 << field, column(field); }
    // Makes it present, with the zeros that it stood for.
    HOT u64* ensure(Field field) {
        if (!has(field)) std::fill_n(claim(field), whole_vectors(size_), 0);
        return column(field);
    }
    HOT void drop(Field field) { present_ &= ~(1u << field); }

    HOT Cell operator[](std::size_t at) const {
        if (has_only_bits()) return integer(data_[at]);
        auto word = [&](Field field) { return has(field) ? column(field)[at] : 0; };
        const u64 terms = word(Terms);
        return {data_[at],
                bit_cast<double>(word(Errors)),
                bit_cast<double>(word(Excesses)),
                u16(terms),
                std::int8_t(terms >> GRAIN_SHIFT),
                Type(terms >> FORM_SHIFT),
                u32(word(Tags)),
                u32(word(Nodes)),
                bit_cast<double>(word(Spreads))};
    }

    HOT void set(std::size_t at, const Cell& cell) {
        data_[at] = cell.bits;
        auto put = [&](Field field, u64 word) {
            if (has(field))
                column(field)[at] = word;
            else if (word)
                start_column(field, at, word);
        };
        put(Errors, bit_cast<u64>(cell.error)), put(Spreads, bit_cast<u64>(cell.variance()));
        put(Excesses, bit_cast<u64>(cell.excess)), put(Terms, terms_of(cell));
        put(Tags, cell.tag), put(Nodes, cell.node);
    }

    void open(std::size_t at);
    void fill(const Cell& cell) { fill(cell, {0, whole_vectors(size_)}); }
    void fill(const Cell& cell, Range range);  // of whole vectors; the rest becomes arbitrary
    void fill(std::size_t to, const Cell& cell, std::size_t count);
    void copy(std::size_t to, const Columns& source, std::size_t from, std::size_t count);
    // A copy from a register, for filling fresh columns from front to back. What lies beyond it
    // stays arbitrary.
    void append(std::size_t to, const Columns& source, std::size_t from, std::size_t count);
    // Cell i of the range becomes cell `positions[i]` of the source.
    void gather(const Columns& source, const u64* positions, Range range);
    // Likewise cell `(offsets[i] + shift) >> unit_bits`. The unit divides both, and is 8 at most.
    void gather(const Columns& source, const u64* offsets, Range range, u64 step, u64 shift,
                int unit_bits);
    // These two are for registers, and take ranges of whole vectors.
    void blend(const Columns& source, const u64* is_active, Range range);
    void choose(const u64* conditions, const Columns& taken, const Columns& other, Range range);

private:
    static HOT u64 terms_of(const Cell& cell) {
        return cell.additions | u64(u8(cell.grain)) << GRAIN_SHIFT | u64(cell.form) << FORM_SHIFT;
    }
    static std::array<u64, FIELDS> words_of(const Cell& cell);
    void allocate(std::size_t capacity);
    void start_column(Field field, std::size_t at, u64 word);

    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };
    u32 present_ = 1 << Bits;
    u64* data_ = nullptr;
    std::size_t pitch_ = 0, size_ = 0, capacity_ = 0;
    std::unique_ptr<void, Free> memory_;
};

// Hands out the columns that were released last, which are the likeliest to be in the cache.
class ColumnPool {
public:
    explicit ColumnPool(std::size_t size = 0) : size_(size) {}

    // With one user, and as after `reset`.
    HOT Columns* take() { return take(size_); }
    HOT Columns* take(std::size_t size) {
        if (!spare_count_) add();
        Columns* columns = spare_[--spare_count_];
        columns->users = 1;
        columns->reset(size);
        return columns;
    }

    HOT void release(Columns* columns) {
        if (--columns->users) return;
        forget(*columns);
        spare_[spare_count_++] = columns;
    }

    // Before its bits change.
    HOT void forget(Columns& columns) {
        if (columns.memo.scaled) release_scaled(columns);
        columns.memo.requests = 0, columns.memo.range = {};
    }

    // The bits in that range, times a factor. They belong to the columns, and stay until the next
    // call.
    Columns& scaled(Columns& columns, Range range, u64 factor);

private:
    void add();
    void release_scaled(Columns& columns);

    std::size_t size_, spare_count_ = 0;
    std::vector<std::unique_ptr<Columns>> all_;
    std::vector<Columns*> spare_;
};

// Columns that go back to their pool at the end of a scope.
class Borrowed {
public:
    Borrowed(ColumnPool& pool, std::size_t size) : columns_(pool.take(size), Release{&pool}) {}

    HOT Columns& operator*() const { return *columns_; }
    HOT Columns* operator->() const { return columns_.get(); }
    HOT Cell operator[](std::size_t at) const { return (*columns_)[at]; }

private:
    struct Release {
        ColumnPool* pool;
        void operator()(Columns* columns) const { pool->release(columns); }
    };
    std::unique_ptr<Columns, Release> columns_;
};

}  // namespace interpreter
