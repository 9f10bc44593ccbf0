#include "gather.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "command_log.hpp"
#include "descriptors.hpp"
#include "device.hpp"
#include "spool.hpp"

namespace {

constexpr VkDescriptorBindingFlags MAY_CHANGE =
    VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT |
    VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;

const char* kind_of(VkDescriptorType type) {
    switch (type) {
        case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
        case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC:
            return "storage";
        case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
        case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
            return "uniform";
        case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
            return "storage-texels";
        case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
            return "uniform-texels";
        case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
            return "storage-image";
        default:
            return nullptr;
    }
}

const char* unfollowed(VkDescriptorType type) {
    if (type <= VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) return "is a sampler or a sampled image";
    if (type == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) return "is an inline uniform block";
    return "is neither a buffer nor a storage image";
}

const char* view_name(VkImageViewType type) {
    switch (type) {
        case VK_IMAGE_VIEW_TYPE_1D:
            return "1d";
        case VK_IMAGE_VIEW_TYPE_2D:
            return "2d";
        case VK_IMAGE_VIEW_TYPE_3D:
            return "3d";
        case VK_IMAGE_VIEW_TYPE_1D_ARRAY:
            return "1d-array";
        case VK_IMAGE_VIEW_TYPE_2D_ARRAY:
            return "2d-array";
        default:
            return nullptr;
    }
}

Json image_details(const TexelFormat& format, const char* view, std::array<uint64_t, 3> extent) {
    return Json().add("format", format.name).add("view", view).add("extent", extent);
}

struct Range {
    std::shared_ptr<Buffer> buffer;
    VkDeviceSize offset, size;
    bool is_written;
    std::optional<Json> binding;  // none if it is reached by its address

    VkDeviceSize begin() const { return buffer->memory_offset + offset; }
};

class Gathering {
public:
    Gathering(Device& device, const Recording& recording, Snapshot& snapshot)
        : device_(device), recording_(recording), snapshot_(snapshot) {}

    std::vector<Extent> run() {
        for (const auto& [place, use] : recording_.pipeline->uses.bindings)
            if (const char* obstacle = add_binding(place.first, place.second, use)) {
                snapshot_.obstacle = "set " + std::to_string(place.first) + ", binding " +
                                     std::to_string(place.second) + " " + obstacle;
                return {};
            }
        if (recording_.pipeline->uses.follows_addresses) add_addressable();
        merge_ranges();
        snapshot_.details.add("bindings", bindings_).add("addresses", addresses_);
        return extents_;
    }

private:
    const char* add_binding(uint32_t set, uint32_t binding, const Use& use) {
        const auto bound = lookup(recording_.sets, set);
        if (!bound.set || !bound.set->layout || !bound.set->layout->count(binding))
            return "is not bound";
        const auto layout = bound.set->layout->at(binding);
        if (!kind_of(layout.type) && layout.type != VK_DESCRIPTOR_TYPE_MUTABLE_EXT)
            return unfollowed(layout.type);
        if (layout.flags & MAY_CHANGE)
            snapshot_.watched.push_back({bound.set, binding, bound.set->updates[binding]});
        const bool may_be_stale =
            layout.flags & (MAY_CHANGE | VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT);
        const auto& descriptors = bound.set->descriptors[binding];
        if (descriptors.empty()) return "had no descriptor when the dispatch was recorded";

        const auto dynamic_offsets = lookup(bound.dynamic_offsets, binding);
        for (const auto& [element, descriptor] : descriptors) {
            const char* kind = kind_of(descriptor.type);
            auto details = Json().add("set", set).add("binding", binding).add("element", element);
            const bool is_gone = descriptor.buffer.expired() && descriptor.view.expired();
            if (!descriptor.is_null && is_gone && may_be_stale) continue;
            if (!kind) return unfollowed(descriptor.type);
            details.add("kind", kind).add("is_read", use.may_read).add("scalars", use.scalars);
            const bool is_written = use.may_write && kind[0] == 's';
            details.add("is_written", is_written);
            const char* obstacle = nullptr;
            if (descriptor.is_null) {
                bindings_.push_back(details.add("buffer", -1));
            } else if (is_gone) {
                obstacle = "refers to something that was destroyed";
            } else if (const auto view = descriptor.view.lock()) {
                obstacle = may_be_stale ? "is an image whose layout is not known"
                                        : add_image(*view, is_written, details);
            } else {
                const auto shift = element < dynamic_offsets.size() ? dynamic_offsets[element] : 0;
                obstacle = add_buffer(descriptor, shift, is_written, may_be_stale, details);
            }
            if (obstacle) return obstacle;
        }
        return nullptr;
    }

    const char* add_buffer(const Descriptor& descriptor, VkDeviceSize shift, bool is_written,
                           bool may_be_stale, Json details) {
        const auto buffer = descriptor.buffer.lock();
        if (!buffer->is_copyable || !buffer->memory)
            return "is a buffer that cannot be copied, such as a sparse one";
        const auto offset = descriptor.offset + shift;
        auto size =
            descriptor.size == VK_WHOLE_SIZE ? buffer->size - descriptor.offset : descriptor.size;
        if (!size || offset > buffer->size || size > buffer->size - offset)
            return "reaches past the end of its buffer";
        if (is_texel_buffer(descriptor.type)) {
            const auto format = lookup(spool().settings.formats, descriptor.format);
            if (!format.bytes || size < format.bytes) return "has a format that is not followed";
            size -= size % format.bytes;
            details.add("image", image_details(format, "buffer", {size / format.bytes, 1, 1}));
        }
        if (may_be_stale && buffer->memory->is_hosts) return "is imported memory that may be gone";
        if (may_be_stale) snapshot_.kept.push_back(buffer);
        ranges_.push_back({buffer, offset, size, is_written, details});
        return nullptr;
    }

    const char* add_image(const ImageView& view, bool is_written, Json details) {
        const auto image = view.image.lock();
        if (!image) return "is an image of a swapchain";
        const auto& formats = spool().settings.formats;
        const auto format = lookup(formats, view.info.format);
        const auto& range = view.info.subresourceRange;
        const bool is_volume = view.info.viewType == VK_IMAGE_VIEW_TYPE_3D;
        if (!format.bytes || format.bytes != lookup(formats, image->info.format).bytes ||
            !view_name(view.info.viewType) || image->info.samples != VK_SAMPLE_COUNT_1_BIT ||
            is_volume != (image->info.imageType == VK_IMAGE_TYPE_3D) ||
            image->info.flags &
                (VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_PROTECTED_BIT))
            return "is a cube, sparse, multisampled or otherwise unusual image";

        const auto layers =
            std::min(range.layerCount, image->info.arrayLayers - range.baseArrayLayer);
        auto size = extent_at_level(*image, range.baseMipLevel);
        const uint32_t first_slice = std::min(view.first_slice, size.depth - 1);
        size.depth = std::min(view.slices, size.depth - first_slice);
        Extent extent{VkDeviceSize(format.bytes) * size.width * size.height * size.depth * layers};
        extent.image = image->handle;
        extent.texels.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, range.baseMipLevel,
                                          range.baseArrayLayer, layers};
        extent.texels.imageExtent = size;
        extent.texels.imageOffset.z = int32_t(first_slice);
        extent.details.add("name", image->name);
        const auto slice_bytes = VkDeviceSize(format.bytes) * size.width * size.height;
        extent.place = {image->number, start_of_level(*image, range.baseMipLevel) +
                                           (range.baseArrayLayer + first_slice) * slice_bytes};

        size_t index = 0;
        for (; index < extents_.size(); ++index) {
            const auto& other = extents_[index];
            const auto own_start = extent.place.start, other_start = other.place.start;
            if (other.image != extent.image) continue;
            if (other_start == own_start && other.size == extent.size) break;
            if (other_start < own_start + extent.size && own_start < other_start + other.size)
                return "is an image that partly overlaps another";
        }
        if (index == extents_.size()) extents_.push_back(extent);
        extents_[index].is_written |= is_written;
        const auto shape = image_details(format, view_name(view.info.viewType),
                                         {size.width, size.height, size.depth * layers});
        bindings_.push_back(
            details.add("buffer", index).add("size", extent.size).add("image", shape));
        return nullptr;
    }

    bool is_in_push_constants(const Buffer& buffer) const {
        for (size_t at = 0; at + 8 <= recording_.push.size(); at += 4) {
            VkDeviceAddress value;
            std::memcpy(&value, &recording_.push[at], 8);
            if (value - buffer.address < buffer.size) return true;
        }
        return false;
    }

    // Addresses in memory cannot be read yet. So this takes what the push constants point to, and
    // then the smallest of the others that fit the limit. The parent drops those that nothing
    // reaches.
    void add_addressable() {
        std::vector<std::tuple<bool, VkDeviceSize, std::shared_ptr<Buffer>>> candidates;
        for (const auto& [_, buffer] : device_.buffers)
            if (buffer->address && buffer->is_copyable && buffer->memory)
                candidates.emplace_back(!is_in_push_constants(*buffer), buffer->size, buffer);
        std::sort(candidates.begin(), candidates.end());
        VkDeviceSize guessed = 0;
        for (const auto& [is_guess, size, buffer] : candidates) {
            if (buffer->memory->is_hosts) continue;
            if (is_guess) guessed += size;
            if (guessed > spool().settings.max_address_bytes) break;
            ranges_.push_back({buffer, 0, size, true, {}});
            snapshot_.kept.push_back(buffer);
            snapshot_.addresses.push_back(buffer->address);
        }
    }

    void merge_ranges() {
        // Allocations come in the order of their first binding, so that reports do.
        std::map<const Memory*, size_t> rank;
        for (const auto& range : ranges_) rank.emplace(range.buffer->memory.get(), rank.size());
        const auto key = [&](const Range& r) {
            return std::pair(rank[r.buffer->memory.get()], r.begin());
        };
        std::stable_sort(ranges_.begin(), ranges_.end(),
                         [&](const Range& a, const Range& b) { return key(a) < key(b); });
        const Range* first = nullptr;
        for (const auto& range : ranges_) {
            if (!first || first->buffer->memory != range.buffer->memory ||
                range.begin() >= first->begin() + extents_.back().size) {
                first = &range;
                extents_.emplace_back().details.add("name", range.buffer->name);
                extents_.back().place = {range.buffer->memory->number, range.begin()};
            }
            auto& extent = extents_.back();
            const auto offset = range.begin() - first->begin(), end = offset + range.size;
            if (end > extent.size) {
                const VkBufferCopy rest{range.offset + (extent.size - offset), extent.size,
                                        end - extent.size};
                extent.pieces.push_back({range.buffer->handle, rest});
                extent.size = end;
            }
            extent.is_written |= range.is_written;
            auto details =
                range.binding ? *range.binding : Json().add("address", range.buffer->address);
            details.add("buffer", extents_.size() - 1)
                .add("offset", offset)
                .add("size", range.size);
            (range.binding ? bindings_ : addresses_).push_back(details);
        }
    }

    Device& device_;
    const Recording& recording_;
    Snapshot& snapshot_;
    std::vector<Range> ranges_;
    std::vector<Extent> extents_;
    std::vector<Json> bindings_, addresses_;
};

}  // namespace

Shape shape_of(const Recording& recording, const Launch& launch) {
    if (!recording.pipeline) return 0;
    Shape shape = recording.pipeline->identity;
    for (const uint32_t count : launch.groups) shape = mixed(shape, count);
    for (const auto& [place, _] : recording.pipeline->uses.bindings) {
        const auto bound = recording.sets.find(place.first);
        if (bound == recording.sets.end() || !bound->second.set) continue;
        const auto& descriptors = bound->second.set->descriptors[place.second];
        if (descriptors.empty()) continue;
        // The size of "the rest of the buffer" says where a range starts, and nothing of its shape.
        const auto& first = descriptors.begin()->second;
        const auto buffer = first.buffer.lock();
        const bool is_rest = buffer && first.offset && first.size >= buffer->size - first.offset;
        shape = mixed(shape, !buffer || is_rest ? 0 : std::min(first.size, buffer->size));
    }
    return shape;
}

std::vector<Extent> gather(Device& device, const Recording& recording, Snapshot& snapshot) {
    return Gathering(device, recording, snapshot).run();
}
