#include "contents.hpp"

#include <array>
#include <cstring>
#include <map>
#include <utility>

#include "spool.hpp"

namespace {

constexpr size_t SMALLEST_REMEMBERED = 16 << 10, BLOCK_BYTES = 2 << 20;

using Fingerprint = std::array<uint64_t, 4>;

// Each step is a bijection of its lane, so a change of one word always shows. Other changes are
// missed only by chance, once in about 2^64 times. A word is mixed before it enters its lane, so
// that a regular change, such as of every sign, does not cancel out.
Fingerprint fingerprint_of(std::string_view bytes) {
    Fingerprint lanes{1, 2, 3, 4}, words{};
    const auto absorb = [&] {
        for (size_t i = 0; i < lanes.size(); ++i) {
            const uint64_t word = (words[i] ^ words[i] >> 32) * 0xD6E8FEB86659FD93u;
            const uint64_t sum = lanes[i] + (word ^ word >> 29);
            lanes[i] = (sum << 27 | sum >> 37) * 0x9E3779B97F4A7C15u;
        }
    };
    size_t at = 0;
    for (; at + sizeof words <= bytes.size(); at += sizeof words) {
        std::memcpy(words.data(), bytes.data() + at, sizeof words);
        absorb();
    }
    words = {};
    std::memcpy(words.data(), bytes.data() + at, bytes.size() - at);
    absorb();
    return lanes;
}

struct RememberedContents {
    uint64_t key, size;
    Fingerprint fingerprint;
};

struct ContentsMemory {
    // By allocation and start. Their ranges do not overlap.
    std::map<std::pair<uint64_t, uint64_t>, RememberedContents> by_place;
    std::vector<uint64_t> forgotten;
    uint64_t keys = 0, bytes = 0;

    void forget(Place place, uint64_t size) {
        auto each = by_place.lower_bound({place.allocation, place.start});
        if (each != by_place.begin()) {
            const auto& [earlier, contents] = *std::prev(each);
            if (earlier.first == place.allocation && earlier.second + contents.size > place.start)
                --each;
        }
        const std::pair end(place.allocation, place.start + size);
        for (; each != by_place.end() && each->first < end; each = by_place.erase(each)) {
            forgotten.push_back(each->second.key);
            bytes -= each->second.size;
        }
    }
};

ContentsMemory& contents_memory() {
    static auto* memory = new ContentsMemory;  // never destroyed: the watcher may outlive `main`
    return *memory;
}

}  // namespace

std::vector<Json> ContentsFile::add(Place place, std::string_view bytes) {
    std::vector<Json> blocks;
    const bool is_one_block = bytes.size() <= BLOCK_BYTES;
    while (!bytes.empty()) {
        const auto block =
            is_one_block ? bytes : bytes.substr(0, BLOCK_BYTES - place.start % BLOCK_BYTES);
        blocks.push_back(add_block(place, block));
        place.start += block.size();
        bytes.remove_prefix(block.size());
    }
    return blocks;
}

Json ContentsFile::add_block(Place place, std::string_view bytes) {
    auto reference = Json().add("size", bytes.size());
    if (bytes.size() >= SMALLEST_REMEMBERED) {
        auto& memory = contents_memory();
        const auto fingerprint = fingerprint_of(bytes);
        const auto known = memory.by_place.find({place.allocation, place.start});
        if (known != memory.by_place.end() && known->second.size == bytes.size() &&
            known->second.fingerprint == fingerprint)
            return reference.add("key", known->second.key);
        memory.forget(place, bytes.size());
        if (memory.bytes + bytes.size() <= spool().settings.max_remembered_bytes) {
            memory.by_place[{place.allocation, place.start}] = {++memory.keys, bytes.size(),
                                                                fingerprint};
            memory.bytes += bytes.size();
            reference.add("key", memory.keys);
        }
    }
    parts_.push_back(bytes);
    return reference.add("at", std::exchange(size_, size_ + bytes.size()));
}

void forget_contents_of(uint64_t allocation) {
    contents_memory().forget({allocation, 0}, UINT64_MAX);
}

std::vector<uint64_t> take_forgotten_contents() {
    return std::exchange(contents_memory().forgotten, {});
}
