// From an element of a matrix to its place in a tensor, by the formulas of
// SPV_NV_tensor_addressing.
#pragma once

#include <array>
#include <optional>

#include "program.hpp"

namespace interpreter {

class Tensor {
public:
    using Axes = std::array<u32, 5>;
    enum Clamp : i64 { Undefined, Constant, Edge, Repeat, Mirror };
    enum State { Inside, Clamped, Clipped, OutOfRange };

    // harness/engines/interpreter/tensors.py lays the operands out.
    static constexpr u32 layout_length(u32 rank) { return 6 * rank + 6; }
    static constexpr u32 view_length(u32 rank) { return rank ? 2 * rank + 5 : 0; }

    // `type` has the rank, the Clamp, the view's rank or 0, whether it has dimensions, and its
    // order.
    Tensor(Span<const i64> type, const i64* operands, u32 columns, bool is_store)
        : rank(u32(type[0])),
          clamp_(Clamp(type[1])),
          view_rank_(u32(type[2])),
          columns_(columns),
          is_store_(is_store) {
        auto take = [&](Axes& axes, u32 count) {
            for (u32 axis = 0; axis < count; ++axis) axes[axis] = u32(*operands++);
        };
        Axes unused{};
        for (Axes* each : {&block, &dims_, &span_, &offset_, &unused, &strides_}) take(*each, rank);
        has_own_strides_ = operands[3], is_late_ = operands[4], clamp_value = u32(operands[5]);
        operands += 6;
        if (!view_rank_) return;
        take(extents_, view_rank_), take(steps_, view_rank_), take(clip_, 4);
        for (u32 axis = 0; axis < view_rank_; ++axis) order_[axis] = u32(type[4 + axis]);
        for (u32 axis = view_rank_, step = 1; !type[3] && axis--; step *= extents_[axis])
            extents_[axis] = span_[axis], steps_[axis] = step;
    }

    u32 rank, clamp_value;
    Axes block{};

    bool divides_by_zero() const {
        auto has_zero = [](const Axes& axes, u32 count) {
            return std::count(axes.begin(), axes.begin() + count, 0u) > 0;
        };
        return has_zero(block, rank) || has_zero(span_, rank) || has_zero(extents_, view_rank_) ||
               (clamp_ >= Edge && !is_store_ && has_zero(dims_, rank));
    }

    bool breaks_a_rule() const {
        const bool has_blocks = *std::max_element(block.begin(), block.end()) > 1;
        return (is_store_ && has_blocks) || (u64(clip_[0]) + clip_[1]) >> 32 ||
               (u64(clip_[2]) + clip_[3]) >> 32;
    }

    // Whether the linter's rules on strides should look at it.
    bool has_odd_strides() const {
        for (u32 axis = 1; axis < rank; ++axis) {
            const u64 least =
                u64(strides_[axis]) * ((u64(dims_[axis]) + block[axis] - 1) / block[axis]);
            if (has_own_strides_ ? strides_[axis - 1] < least
                                 : is_late_ && strides_[axis - 1] != least)
                return true;
        }
        return false;
    }

    // The index counts blocks.
    HOT State find(u32 row, u32 column, Axes& coordinate, u64& index) const {
        if (row < clip_[0] || row - clip_[0] >= clip_[1] || column < clip_[2] ||
            column - clip_[2] >= clip_[3])
            return Clipped;
        u32 position = (row - clip_[0]) * std::min(columns_, clip_[3]) + column - clip_[2];
        if (view_rank_) {
            u32 rest = position;
            position = 0;
            for (u32 at = view_rank_; at--;)
                position += rest % extents_[order_[at]] * steps_[order_[at]],
                    rest /= extents_[order_[at]];
        }
        index = 0;
        for (u32 axis = rank; axis--; position /= span_[axis]) {
            const State state = along(axis, position % span_[axis], coordinate[axis]);
            if (state != Inside) return state;
            index += blocks_before(axis, coordinate[axis]);
        }
        return Inside;
    }

    // The coordinate on one axis, of a position within the span.
    HOT State along(u32 axis, u32 position, u32& coordinate) const {
        i64 x = std::int32_t(position + offset_[axis]);
        const i64 dim = dims_[axis];
        if (x < 0 || x >= dim) {
            if (clamp_ == Undefined || (clamp_ == Mirror && dim == 1 && !is_store_))
                return OutOfRange;
            if (clamp_ == Constant || is_store_) return Clamped;
            const i64 period = clamp_ == Repeat ? dim : 2 * dim - 2;
            x = clamp_ == Edge ? std::clamp<i64>(x, 0, dim - 1) : (x % period + period) % period;
            if (x >= dim) x = period - x;
        }
        coordinate = u32(x);
        return Inside;
    }

    HOT u64 blocks_before(u32 axis, u32 coordinate) const {
        return u64(block[axis] == 1 ? coordinate : coordinate / block[axis]) * strides_[axis];
    }

    // Usually a row of the matrix is a position on one axis of a plain two-dimensional tensor, and
    // a column is one on the other. Returns the axis of the rows if that is so.
    std::optional<u32> axis_of_rows(u32 rows) const {
        if (rank != 2 || clip_[0] || clip_[1] < rows || clip_[2] || clip_[3] < columns_) return {};
        const bool is_plain_view = view_rank_ == 2 && extents_[0] == span_[0] &&
                                   extents_[1] == span_[1] && steps_[0] == span_[1] &&
                                   steps_[1] == 1;
        if ((view_rank_ && !is_plain_view) || (u64(span_[0]) * span_[1]) >> 32) return {};
        const u32 axis = view_rank_ ? order_[0] : 0;
        if (span_[axis] < rows || span_[1 - axis] != columns_) return {};
        return axis;
    }

private:
    Clamp clamp_;
    u32 view_rank_, columns_;
    bool is_store_, has_own_strides_, is_late_;
    Axes dims_{}, span_{}, offset_{}, strides_{}, extents_{}, steps_{}, order_{},
        clip_{0, ~0u, 0, ~0u};
};

}  // namespace interpreter
