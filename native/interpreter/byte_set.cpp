#include "byte_set.hpp"

#include <tuple>

namespace interpreter {

void ByteSet::add(const ByteSet& other) {
    first_ = std::min(first_, other.first_), end_ = std::max(end_, other.end_);
    for (i64 at = other.first_; at < other.end_; ++at)
        if (other.words_[u64(at)]) words_[u64(at)] |= other.words_[u64(at)];
}

std::vector<ByteRange> ByteSet::ranges() const {
    std::vector<ByteRange> all;
    for (i64 at = first_; at < end_; ++at) {
        const u64 word = words_[u64(at)];
        if (word == ~u64{0}) {
            append_range(all, 64 * at, 64 * at + 64);
            continue;
        }
        for (i64 bit = 0; bit < 64 && word >> bit; ++bit)
            if (word >> bit & 1) append_range(all, 64 * at + bit, 64 * at + bit + 1);
    }
    return all;
}

void ReadLog::note_start(i64 byte, u32 site) {
    if (starts_.size() >= next_pruning_) {
        drop_inner_starts();
        next_pruning_ = 2 * starts_.size() + 1024;
    }
    starts_.push_back({byte, rank, site});
}

void ReadLog::drop_inner_starts() {
    auto is_inner = [&](const Start& start) { return is_inside_a_range(start.byte); };
    starts_.erase(std::remove_if(starts_.begin(), starts_.end(), is_inner), starts_.end());
}

void ReadLog::add(const ReadLog& other) {
    bytes_.add(other.bytes_);
    starts_.insert(starts_.end(), other.starts_.begin(), other.starts_.end());
}

std::vector<AccessedRange> ReadLog::ranges() {
    drop_inner_starts();
    std::sort(starts_.begin(), starts_.end(), [](const Start& a, const Start& b) {
        return std::tie(a.byte, a.rank) < std::tie(b.byte, b.rank);
    });
    std::vector<AccessedRange> all;
    auto start = starts_.begin();
    for (const ByteRange& range : bytes_.ranges()) {
        while (start->byte < range.start) ++start;
        all.push_back({range.start, range.end, start->site});
    }
    return all;
}

}  // namespace interpreter
