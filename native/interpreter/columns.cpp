#include "columns.hpp"

#include <new>
#include <utility>

namespace interpreter {
namespace {

// Short runs are common, and a call to the C library would cost more than they do.
HOT void copy_words(u64* to, const u64* from, std::size_t count) {
    if (count == VECTOR)
        std::memcpy(to, from, VECTOR * sizeof(u64));
    else
        std::memcpy(to, from, count * sizeof(u64));
}

}  // namespace

void Columns::allocate(std::size_t capacity) {
    constexpr std::size_t LINE = 64;
    capacity_ = whole_vectors(capacity);
    // The odd vector keeps the columns from competing for the same sets of the cache.
    pitch_ = capacity_ | VECTOR;
    memory_.reset(std::calloc(FIELDS * pitch_ * sizeof(u64) + LINE, 1));
    if (!memory_) throw std::bad_alloc();
    const auto address = reinterpret_cast<std::uintptr_t>(memory_.get());
    data_ = reinterpret_cast<u64*>((address + LINE - 1) / LINE * LINE);
}

void Columns::grow(std::size_t size) {
    if (size > capacity_) {
        Columns larger;
        larger.allocate(std::max(size, 2 * capacity_));
        for (Field field : ALL_FIELDS)
            if (has(field) && size_) copy_words(larger.claim(field), column(field), size_);
        *this = std::move(larger);
    }
    size_ = size;
}

void Columns::start_column(Field field, std::size_t at, u64 word) { ensure(field)[at] = word; }

void Columns::open(std::size_t at) {
    Cell cell = (*this)[at];
    cell.open();
    set(at, cell);
}

std::array<u64, FIELDS> Columns::words_of(const Cell& cell) {
    return {cell.bits,
            bit_cast<u64>(cell.error),
            bit_cast<u64>(cell.variance()),
            bit_cast<u64>(cell.excess),
            terms_of(cell),
            cell.tag,
            cell.node};
}

void Columns::fill(const Cell& cell, Range range) {
    const std::array<u64, FIELDS> words = words_of(cell);
    present_ = 0;
    for (Field field : ALL_FIELDS) {
        if (field != Bits && !words[field]) continue;
        vectorized([to = claim(field), word = words[field], all = range] {
            FOR_VECTORS(i, all) to[i] = word;
        });
    }
}

void Columns::fill(std::size_t to, const Cell& cell, std::size_t count) {
    const std::array<u64, FIELDS> words = words_of(cell);
    for (Field field : ALL_FIELDS)
        if (has(field) || words[field]) std::fill_n(ensure(field) + to, count, words[field]);
}

void Columns::copy(std::size_t to, const Columns& source, std::size_t from, std::size_t count) {
    for (u32 field = 0, left = present_ | source.present_; left; ++field, left >>= 1) {
        const Field each = Field(field);
        if (source.has(each)) {
            u64* own = count == size_ ? claim(each) : ensure(each);
            copy_words(own + to, source.column(each) + from, count);
        } else if (has(each)) {
            std::fill_n(column(each) + to, count, 0);
        }
    }
}

void Columns::append(std::size_t to, const Columns& source, std::size_t from, std::size_t count) {
    for (u32 field = 0, left = present_ | source.present_; left; ++field, left >>= 1) {
        if (!(left & 1)) continue;
        const Field each = Field(field);
        if (!has(each)) std::fill_n(claim(each), to, 0);
        copy_words(column(each) + to, source.has(each) ? source.column(each) + from : ZERO_COLUMN,
                   count);
    }
}

void Columns::gather(const Columns& source, const u64* positions, Range range) {
    gather(source, positions, range, IRREGULAR, 0, 0);
}

void Columns::gather(const Columns& source, const u64* offsets, Range range, u64 step, u64 shift,
                     int unit_bits) {
    static constexpr decltype(&fetch<u64>) BY_UNIT[] = {fetch<u64, 8>, fetch<u64, 4>, fetch<u64, 2>,
                                                        fetch<u64, 1>};
    present_ = source.present_;
    for (u32 field = 0, left = present_; left; ++field, left >>= 1)
        if (left & 1)
            BY_UNIT[unit_bits](source.column(Field(field)), shift, offsets, range, step,
                               column(Field(field)));
}

void Columns::blend(const Columns& source, const u64* is_active, Range range) {
    for (Field field : ALL_FIELDS) {
        if (!has(field) && !source.has(field)) continue;
        vectorized([=, to = ensure(field), from = source.or_zeros(field)] {
            FOR_VECTORS(i, range) to[i] ^= (to[i] ^ from[i]) & is_active[i];
        });
    }
}

void Columns::choose(const u64* conditions, const Columns& taken, const Columns& other,
                     Range range) {
    for (Field field : ALL_FIELDS) {
        if (!taken.has(field) && !other.has(field)) continue;
        vectorized([=, to = claim(field), yes = taken.or_zeros(field), no = other.or_zeros(field)] {
            FOR_VECTORS(i, range)
            to[i] = no[i] ^ ((no[i] ^ yes[i]) & (0 - u64(conditions[i] != 0)));
        });
    }
}

Extent extent_of(const u64* values, Range range) {
    // Most are small, and there are instructions for the least and the greatest of 32-bit numbers.
    const Extent small = vectorized([=] {
        u32 low = ~u32{0}, high = 0;
        u64 any_bits = 0;
        FOR_RANGE(i, range) {
            const u32 own = u32(values[i] - values[range.first]) ^ 0x80000000;
            low = own < low ? own : low, high = own > high ? own : high;
            any_bits |= values[i] ^ values[range.first];
        }
        return Extent{low, high, any_bits};
    });
    const u64 first = values[range.first], any_bits = small.any_bits | first;
    if (!(small.any_bits >> 31))
        return {i64(first + small.low - 0x80000000), i64(first + small.high - 0x80000000),
                any_bits};
    Extent made{i64(first), i64(first), any_bits};
    for (std::size_t i = range.first; i < range.end; ++i)
        made.low = std::min(made.low, i64(values[i])),
        made.high = std::max(made.high, i64(values[i]));
    return made;
}

u64 step_of(const u64* values, Range range) {
    if (!range.size() || range.size() % VECTOR) return IRREGULAR;
    const u64 step = values[range.first + 1] - values[range.first];
    // A longer step is of no use to `fetch`.
    if (step > sizeof(u64) ||
        values[range.first + VECTOR - 1] - values[range.first] != (VECTOR - 1) * step)
        return IRREGULAR;
    const u64 differs = vectorized([=] {
        u64 found = 0;
        FOR_RANGE(i, (Range{range.first + 1, range.end})) {
            const u64 is_within = 0 - u64((i - range.first) % VECTOR != 0);
            found |= (values[i] - values[i - 1] - step) & is_within;
        }
        return found;
    });
    return differs ? IRREGULAR : step;
}

Columns& ColumnPool::scaled(Columns& columns, Range range, u64 factor) {
    const Extent extent = columns.extent(range);
    Columns::Memo& memo = columns.memo;
    if (memo.scaled && memo.factor == factor) return *memo.scaled;
    if (memo.scaled) release_scaled(columns);
    memo.scaled = take(), memo.factor = factor;
    const u64 any_bits =
        vectorized([=, from = columns.column(Bits), to = memo.scaled->column(Bits)] {
            u64 all = 0;
            FOR_VECTORS(i, range) to[i] = from[i] * factor, all |= to[i];
            return all;
        });
    memo.scaled->memo.range = range, memo.scaled->memo.step.reset();
    memo.scaled->memo.extent = {extent.low * i64(factor), extent.high * i64(factor), any_bits};
    return *memo.scaled;
}

void ColumnPool::release_scaled(Columns& columns) {
    release(std::exchange(columns.memo.scaled, nullptr));
}

void ColumnPool::add() {
    all_.push_back(std::make_unique<Columns>());
    spare_.resize(all_.size());
    spare_[spare_count_++] = all_.back().get();
}

}  // namespace interpreter
