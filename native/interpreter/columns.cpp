#include "columns.hpp"

#include <new>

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
            bit_cast<u64>(cell.spread),
            bit_cast<u64>(cell.excess),
            terms_of(cell),
            cell.tag,
            cell.node};
}

void Columns::fill(const Cell& cell) {
    const std::array<u64, FIELDS> words = words_of(cell);
    present_ = 0;
    for (Field field : ALL_FIELDS) {
        if (field != Bits && !words[field]) continue;
        vectorized([to = claim(field), word = words[field], all = Range{0, whole_vectors(size_)}] {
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

void Columns::gather(const Columns& source, const u64* positions, Range range, std::size_t shift) {
    present_ = source.present_;
    for (u32 field = 0, left = present_; left; ++field, left >>= 1) {
        if (!(left & 1)) continue;
        const u64* from = source.column(Field(field)) + shift;
        u64* to = column(Field(field));
        std::size_t i = range.first;
        for (; i + 4 <= range.end; i += 4) {
            const u64 words[] = {from[positions[i]], from[positions[i + 1]], from[positions[i + 2]],
                                 from[positions[i + 3]]};
            to[i] = words[0], to[i + 1] = words[1], to[i + 2] = words[2], to[i + 3] = words[3];
        }
        for (; i < range.end; ++i) to[i] = from[positions[i]];
    }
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

void ColumnPool::add() {
    all_.push_back(std::make_unique<Columns>());
    spare_.resize(all_.size());
    spare_[spare_count_++] = all_.back().get();
}

}  // namespace interpreter
