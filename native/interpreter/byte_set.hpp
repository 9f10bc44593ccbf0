// Sets of the bytes of one buffer, with a bit for each byte.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "cell.hpp"

namespace interpreter {

struct ByteRange {
    i64 start, end;
};

// Adds a range to a list, or extends the last one if the two touch.
HOT void append_range(std::vector<ByteRange>& ranges, i64 start, i64 end) {
    if (!ranges.empty() && start >= ranges.back().start && start <= ranges.back().end)
        ranges.back().end = std::max(ranges.back().end, end);
    else
        ranges.push_back({start, end});
}

// Zeros that take no memory until they are used.
template <class T>
class LazyZeros {
public:
    LazyZeros() = default;
    explicit LazyZeros(std::size_t count) : items_(static_cast<T*>(std::calloc(count, sizeof(T)))) {
        if (!items_) throw std::bad_alloc();
    }

    HOT T& operator[](std::size_t at) const { return items_.get()[at]; }

private:
    struct Free {
        void operator()(T* items) const { std::free(items); }
    };
    std::unique_ptr<T, Free> items_;
};

class ByteSet {
public:
    explicit ByteSet(i64 size = 0) : words_(std::size_t(size / 64 + 1)), first_(size / 64 + 1) {}

    HOT bool contains(i64 byte) const { return words_[u64(byte) / 64] >> (u64(byte) % 64) & 1; }

    HOT void add(ByteRange range) {
        first_ = std::min(first_, range.start / 64), end_ = std::max(end_, (range.end + 63) / 64);
        each_word(range, [](u64& word, u64 bits) { word |= bits; });
    }

    HOT bool overlaps(ByteRange range) const {
        u64 found = 0;
        each_word(range, [&](const u64& word, u64 bits) { found |= word & bits; });
        return found;
    }

    void add(const ByteSet& other);
    // Ascending, and none touches the next.
    std::vector<ByteRange> ranges() const;

private:
    template <class Visit>
    HOT void each_word(ByteRange range, Visit visit) const {
        const u64 last = u64(range.end - 1) / 64;
        u64 at = u64(range.start) / 64, bits = ~u64{0} << (u64(range.start) % 64);
        for (; at < last; ++at, bits = ~u64{0}) visit(words_[at], bits);
        visit(words_[last], bits & ~u64{0} >> (63 - u64(range.end - 1) % 64));
    }

    LazyZeros<u64> words_;
    i64 first_, end_ = 0;  // no word outside these has a bit
};

struct AccessedRange {
    i64 start, end, site;
};

// The bytes that were read, and for each range of them, the instruction that read its first byte
// first. Workgroups must add their reads in the order of their ranks.
class ReadLog {
public:
    explicit ReadLog(i64 size) : bytes_(size) {}

    u64 rank = 0;  // of the workgroup in hand

    HOT void add(i64 start, i64 end, u32 site) {
        if (!bytes_.contains(start) && !is_inside_a_range(start)) note_start(start, site);
        bytes_.add({start, end});
    }

    void add(const ReadLog& other);
    std::vector<AccessedRange> ranges();

private:
    struct Start {
        i64 byte;
        u64 rank;
        u32 site;
    };

    HOT bool is_inside_a_range(i64 byte) const { return byte && bytes_.contains(byte - 1); }
    void note_start(i64 byte, u32 site);
    void drop_inner_starts();

    ByteSet bytes_;
    std::vector<Start> starts_;
    std::size_t next_pruning_ = 1024;
};

}  // namespace interpreter
