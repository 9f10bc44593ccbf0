// Keeps contents that the parent already has, such as a model's weights, out of the spool.
//
// The host can write to mapped memory at any time without telling Vulkan, so the layer never
// assumes that memory is unchanged. The device copies it for each dispatch, and the layer compares
// a fast fingerprint of the copy with that of the last contents at the same place. Only new
// contents are written, and then hashed, compressed and stored by the parent.
//
// Contents are cut into blocks at fixed places of their allocation, since programs often bind all
// of a large arena and change little of it.
//
// The parent keeps what the layer remembers, so the layer tells it what it has forgotten. That
// follows the program's live allocations, and is limited by a setting.
//
// All of these functions need the layer's lock.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "json.hpp"

struct Place {
    uint64_t allocation = 0, start = 0;
};

// The contents of one dispatch, as they go into one file of the spool.
class ContentsFile {
public:
    // Describes these bytes for the log, as a list of blocks. A block has its `size`, its offset
    // `at` if it is in the file, and its `key` if it is remembered. The bytes must outlive this.
    std::vector<Json> add(Place place, std::string_view bytes);
    const std::vector<std::string_view>& parts() const { return parts_; }

private:
    Json add_block(Place place, std::string_view bytes);

    std::vector<std::string_view> parts_;
    uint64_t size_ = 0;
};

void forget_contents_of(uint64_t allocation);
// The keys that have been forgotten since the last call.
std::vector<uint64_t> take_forgotten_contents();
