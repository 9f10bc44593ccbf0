// Finds the memory that a dispatch can reach, and merges the ranges that overlap.
#pragma once

#include "recording.hpp"

// Bytes of one allocation, or one subresource of an image.
struct Extent {
    struct Piece {
        VkBuffer buffer;
        VkBufferCopy region;  // its destination counts from the start of the extent
    };

    VkDeviceSize size = 0;
    bool is_written = false;
    Json details;
    Place place;
    std::vector<Piece> pieces;
    VkImage image = VK_NULL_HANDLE;
    VkBufferImageCopy texels{};
};

Shape shape_of(const Recording& recording, const Launch& launch);
// Adds the bindings to the snapshot, or gives it an obstacle.
std::vector<Extent> gather(Device& device, const Recording& recording, Snapshot& snapshot);
