// Loads and stores of matrices: by a stride, or through a tensor layout and its decode functions.
#include "matrix_transfers.hpp"

#include <functional>

#include "tensor.hpp"

namespace interpreter {
namespace {

// The rows or the columns of a matrix that lie inside a tensor, along one of its axes.
struct Lines {
    Borrowed storage;
    u64 *positions, *distances, *blocks, *within;
    std::size_t count = 0;
    bool is_unusual = false;  // one is out of range, or absurdly far away

    Lines(Machine& machine, const Tensor& tensor, u32 axis, std::size_t all, i64 unit)
        : storage(machine.scratch, 4 * all),
          positions(storage->column(Bits)),
          distances(positions + all),
          blocks(distances + all),
          within(blocks + all) {
        for (u32 position = 0; position < all; ++position) {
            u32 coordinate = 0;
            const Tensor::State state = tensor.along(axis, position, coordinate);
            const u64 index = tensor.blocks_before(axis, coordinate);
            is_unusual |= state == Tensor::OutOfRange || index >> 39 || unit >> 20;
            if (state != Tensor::Inside) continue;
            positions[count] = position, distances[count] = index * u64(unit);
            blocks[count] = coordinate / tensor.block[axis],
            within[count] = coordinate % tensor.block[axis];
            ++count;
        }
    }
};

// Operands: the pointer, the stride or the layout and view, the matrix if there is one, and the
// slots of the decode functions.
class Transfer {
public:
    Transfer(Machine& machine, const Op& op, Team team, bool is_store)
        : machine_(machine),
          op_(op),
          team_(team),
          matrix_(op, MATRIX),
          is_store_(is_store),
          access_{machine.order.now, op.site, team[0],
                  matrix_.is_workgroup ? ByWorkgroup : BySubgroup},
          count_(u32(op.immediate[OPERANDS])),
          held_(op.in.from(1 + count_, matrix_.length(machine))),
          cells_(is_store ? matrix_.gather(machine, team, held_)
                          : Borrowed(machine.scratch, matrix_.size())),
          elements_(machine.scratch, matrix_.size()),
          offsets_(machine.scratch, matrix_.size()) {}

    void run() {
        if (!read_operands())
            cells_->fill(open_value());
        else if (op_.immediate[TENSOR])
            through_tensor();
        else
            by_stride();
        if (is_store_ && base_.is_uncertain) machine_.unsettle(op_.immediate[0]);
        for (std::size_t at = 0; base_.is_uncertain && at < matrix_.size(); ++at) cells_->open(at);
        if (!is_store_) matrix_.scatter(machine_, team_, op_.out, *cells_);
        machine_.work += 25 * matrix_.size();
    }

private:
    void report(Kind kind, u32 element, i64 offset = 0) {
        if (!machine_.is_new(kind, op_) || (base_.is_uncertain && machine_.has_error)) return;
        const i64 memory = base_.memory ? base_.memory->index : -1;
        std::vector<i64> values{
            base_.object,         memory,          base_.offset, base_.end - base_.start, element,
            offset - base_.start, base_.robustness};
        values.insert(values.end(), operands_.begin(), operands_.end());
        machine_.report(kind, op_, team_[0], std::move(values));
    }

    bool read_operands() {
        const Cell pointer = machine_.slots[op_.in[0]][team_[0]];
        base_ = machine_.resolve(op_, team_[0], pointer, op_.immediate[0], op_.immediate[1]);
        if (op_.immediate[TENSOR] || !machine_.shape.has_robust_matrices)
            base_.robustness = Unprotected;
        operands_.reserve(count_);
        for (u32 at = 0; at <= count_; ++at) {
            const Cell operand = machine_.slots[op_.in[at]][team_[0]];
            machine_.check_uniform(op_, team_, op_.in[at], at);
            base_.is_uncertain |= !operand.is_exact();
            if (at) operands_.push_back(i64(operand.bits));
            if (machine_.trace) machine_.trace->edge(operand.node, true);
        }
        if (machine_.trace) address_node_ = machine_.trace->add(op_.site, -1, None, Cell{});
        if (!machine_.check_index(op_, team_[0], pointer, base_)) return false;
        if (base_.offset % op_.immediate[ALIGNMENT]) report(Kind::BrokenTransfer, 0);
        return true;
    }

    HOT u64 offset_at(u64 distance) const {
        return u64(base_.offset) + std::min(distance, u64{1} << 60);
    }
    HOT u64 offset_of_block(u64 index) const {
        return offset_at(std::min(index, u64{1} << 40) * u64(op_.immediate[UNIT]));
    }
    // A job is an element that has a place in memory. They are listed row by row.
    HOT u32 element_of(std::size_t job) const {
        return u32(jobs_ == matrix_.size() ? job : elements_->column(Bits)[job]);
    }
    HOT i64 offset_of(std::size_t job) const { return i64(offsets_->column(Bits)[job]); }

    // Whether so many bytes at each job's offset lie between these two.
    bool are_all_within(i64 start, i64 end, i64 bytes) const {
        if (!jobs_) return true;
        const Extent& extent = offsets_->extent({0, jobs_});
        return extent.low >= start && extent.high <= end - bytes;
    }

    bool needs_no_checks() const {
        const Memory* memory = base_.memory;
        return memory && jobs_ && !base_.is_uncertain && !(is_store_ && memory->is_input) &&
               are_all_within(std::max(base_.start, memory->start),
                              std::min(base_.end, memory->end), op_.format.bytes);
    }

    // Without a memory if it is outside.
    Spot spot_of(std::size_t job) {
        const int bytes = op_.format.bytes;
        Spot spot = base_;
        spot.offset = offset_of(job);
        if (spot.memory && spot.offset >= spot.start && spot.offset + bytes <= spot.end) {
            machine_.check_region(op_, team_[0], spot, bytes, is_store_);
            return spot;
        }
        report(Kind::MatrixOutside, element_of(job), spot.offset);
        if (is_store_ && spot.robustness && spot.memory) spot.memory->is_unsettled = true;
        spot.memory = nullptr;
        return spot;
    }

    // Puts a cell for each job into the matrix.
    void deliver(Borrowed values) {
        if (jobs_ == matrix_.size()) {
            cells_ = std::move(values);
            return;
        }
        const u64* elements = elements_->column(Bits);
        for (Field field : ALL_FIELDS) {
            if (!values->has(field) && !cells_->has(field)) continue;
            const u64* from = values->ensure(field);
            u64* to = cells_->ensure(field);
            for (std::size_t job = 0; job < jobs_; ++job) to[elements[job]] = from[job];
        }
    }

    Places places() const {
        const std::vector<ByteRange>* ranges = byte_ranges_.empty() ? nullptr : &byte_ranges_;
        return {&*offsets_, &machine_.scratch,
                0,          {0, jobs_},
                false,      access_,
                0,          1,
                ranges,     ranges && are_ranges_columns_};
    }

    // If the elements along one axis lie side by side, each line on the other is one range of
    // bytes.
    bool list_byte_ranges(const Lines& along, const Lines& others) {
        const i64 bytes = op_.format.bytes;
        for (std::size_t at = 1; at < along.count; ++at)
            if (along.distances[at] != along.distances[at - 1] + bytes) return false;
        byte_ranges_.clear();
        for (std::size_t at = 0; along.count && at < others.count; ++at) {
            const i64 start = base_.offset + i64(along.distances[0] + others.distances[at]);
            byte_ranges_.push_back({start, start + bytes * i64(along.count)});
        }
        return true;
    }

    void load_jobs() {
        Borrowed values(machine_.scratch, jobs_);
        Columns* const made = &*values;
        if (needs_no_checks() && machine_.load_many(op_, *base_.memory, places(), &made))
            return deliver(std::move(values));
        for (std::size_t job = 0; job < jobs_; ++job) {
            const u32 element = element_of(job);
            values->set(job, machine_.load(op_, spot_of(job), access_, element / team_.count,
                                           address_node_));
            if (machine_.trace)
                machine_.trace->nodes.back().lane = std::int16_t(team_[element % team_.count]);
        }
        deliver(std::move(values));
    }

    // Whether no two jobs have one offset, as far as a quick look shows: the offsets rise row by
    // row, or column by column.
    bool are_offsets_distinct() const {
        const u64* offsets = offsets_->column(Bits);
        if (std::adjacent_find(offsets, offsets + jobs_, std::greater_equal<>()) == offsets + jobs_)
            return true;
        if (jobs_ != matrix_.size()) return false;
        const std::size_t columns = matrix_.columns;
        bool rises = true;
        for (std::size_t job = columns; job < jobs_; ++job)
            rises &= offsets[job - columns] < offsets[job];
        for (std::size_t column = 1; column < columns; ++column)
            rises &= offsets[jobs_ - columns + column - 1] < offsets[column];
        return rises;
    }

    void store_jobs() {
        std::size_t done = 0;
        if (needs_no_checks() && are_offsets_distinct()) {
            const Borrowed own =
                picked(machine_, *cells_, jobs_, [&](u32 job) { return element_of(job); });
            const Columns* const values = &*own;
            done = machine_.store_many(op_, *base_.memory, places(), &values);
        }
        std::vector<std::pair<i64, u32>> rest;
        for (std::size_t job = done; job < jobs_; ++job)
            if (spot_of(job).memory) rest.emplace_back(offset_of(job), element_of(job));
        std::sort(rest.begin(), rest.end());
        for (std::size_t at = 0; at < rest.size(); ++at) {
            const auto [offset, element] = rest[at];
            if (at + 1 < rest.size() && rest[at + 1].first == offset) {
                report(Kind::StoredTwice, rest[at + 1].second, offset);
                cells_->open(rest[at + 1].second);
                continue;
            }
            Spot spot = base_;
            spot.offset = offset;
            machine_.store(op_, spot, access_, cells_[element], address_node_);
        }
    }

    void by_stride() {
        const auto [pitch, down, across] = Strides(op_, u64(operands_[0]));
        if (pitch % u64(op_.immediate[ALIGNMENT]) || (is_store_ && !pitch))
            report(Kind::BrokenTransfer, 0);
        u64* offsets = offsets_->column(Bits);
        for (u32 row = 0; row < matrix_.rows; ++row)
            for (u32 column = 0; column < matrix_.columns; ++column)
                *offsets++ = offset_at(row * down + column * across);
        jobs_ = matrix_.size();
        is_store_ ? store_jobs() : load_jobs();
    }

    void through_tensor() {
        const Tensor tensor(op_.immediate.from(TENSOR, 9), operands_.data(), matrix_.columns,
                            is_store_);
        const u32 lanes = u32(op_.immediate[LANES]);
        const bool decodes = op_.immediate[SCALAR_DECODE] >= 0;
        report(Kind::FirstTransfer, 0);
        if (tensor.divides_by_zero()) {
            report(Kind::BrokenTransfer, 0);
            base_.is_uncertain = true;
            return cells_->fill(open_value());
        }
        const bool has_ragged_vectors = lanes && tensor.block[tensor.rank - 1] % lanes;
        if (tensor.breaks_a_rule() || has_ragged_vectors) report(Kind::BrokenTransfer, 0);
        if (tensor.has_odd_strides()) report(Kind::OddStrides, 0);
        for (u32 at = 0; decodes && at < 2 * tensor.rank; ++at)
            coordinates_.emplace_back(machine_.scratch, matrix_.size());
        const std::optional<u32> axis = tensor.axis_of_rows(matrix_.rows);
        if (axis && vectors != Vectors::None)
            list_jobs_by_lines(tensor, *axis);
        else
            list_jobs(tensor);
        if (decodes) return decode_jobs(tensor, has_ragged_vectors ? 0 : lanes);
        is_store_ ? store_jobs() : load_jobs();
    }

    Cell clamp_value(const Tensor& tensor) const {
        Cell cell = decode(tensor.clamp_value & low_bits(8 * op_.format.bytes), op_.type, false);
        if (op_.format.bytes == 8 && tensor.clamp_value) cell.open();
        return cell;
    }

    void list_jobs(const Tensor& tensor) {
        if (!is_store_) cells_ = matrix_.gather(machine_, team_, held_);  // for clipped elements
        for (u32 element = 0; element < matrix_.size(); ++element) {
            Tensor::Axes coordinate{};
            u64 index = 0;
            const Tensor::State state = tensor.find(element / matrix_.columns,
                                                    element % matrix_.columns, coordinate, index);
            if (state == Tensor::OutOfRange)
                report(Kind::TensorRange, element), cells_->set(element, open_value());
            if (state == Tensor::Clamped) cells_->set(element, clamp_value(tensor));
            if (state != Tensor::Inside) continue;
            elements_->column(Bits)[jobs_] = element;
            offsets_->column(Bits)[jobs_] = offset_of_block(index);
            for (u32 axis = 0; !coordinates_.empty() && axis < tensor.rank; ++axis) {
                coordinates_[axis]->column(Bits)[jobs_] = coordinate[axis] / tensor.block[axis];
                coordinates_[tensor.rank + axis]->column(Bits)[jobs_] =
                    coordinate[axis] % tensor.block[axis];
            }
            ++jobs_;
        }
    }

    // Each coordinate depends on the row alone or on the column alone, so it is computed once.
    void list_jobs_by_lines(const Tensor& tensor, u32 row_axis) {
        const u32 column_axis = 1 - row_axis;
        const Lines rows(machine_, tensor, row_axis, matrix_.rows, op_.immediate[UNIT]),
            columns(machine_, tensor, column_axis, matrix_.columns, op_.immediate[UNIT]);
        if (rows.is_unusual || columns.is_unusual) return list_jobs(tensor);
        const std::size_t width = columns.count;
        jobs_ = rows.count * width;
        if (!is_store_ && jobs_ < matrix_.size()) cells_->fill(clamp_value(tensor));
        // Each job gets the sum of a number for its row and one for its column.
        auto tabulate = [&](Columns& made, const u64* by_row, u64 factor, u64 base,
                            const u64* by_column) {
            vectorized([=, to = made.column(Bits), height = rows.count] {
                for (std::size_t row = 0; row < height; ++row) {
                    const u64 first = base + by_row[row] * factor;
                    u64* line = to + row * width;
                    if (by_column) {
                        FOR_RANGE(i, (Range{0, width})) line[i] = first + by_column[i];
                    } else {
                        FOR_RANGE(i, (Range{0, width})) line[i] = first;
                    }
                }
            });
        };
        tabulate(*offsets_, rows.distances, 1, u64(base_.offset), columns.distances);
        if (jobs_ < matrix_.size())
            tabulate(*elements_, rows.positions, matrix_.columns, 0, columns.positions);
        if (coordinates_.empty()) {
            are_ranges_columns_ =
                !list_byte_ranges(columns, rows) && list_byte_ranges(rows, columns);
            return;
        }
        tabulate(*coordinates_[row_axis], rows.blocks, 1, 0, nullptr);
        tabulate(*coordinates_[2 + row_axis], rows.within, 1, 0, nullptr);
        tabulate(*coordinates_[column_axis], rows.blocks, 0, 0, columns.blocks);
        tabulate(*coordinates_[2 + column_axis], rows.blocks, 0, 0, columns.within);
    }

    // A block may lie anywhere, as long as the function does not read it.
    void decode_jobs(const Tensor& tensor, u32 lanes) {
        const i64 unit = op_.immediate[UNIT];
        std::size_t outside = are_all_within(base_.start, base_.end, unit) ? jobs_ : 0;
        while (outside < jobs_ && offset_of(outside) >= base_.start &&
               offset_of(outside) + unit <= base_.end)
            ++outside;
        if (outside < jobs_) machine_.overruns = 0;
        std::vector<Borrowed> arguments;
        arguments.emplace_back(machine_.scratch, jobs_);
        const u64 address = base_.memory ? base_.memory->address : 0;
        std::transform(offsets_->column(Bits), offsets_->column(Bits) + jobs_,
                       arguments[0]->column(Bits), [=](u64 offset) { return address + offset; });
        for (Borrowed& each : coordinates_)
            each->reset(jobs_), arguments.push_back(std::move(each));
        Borrowed values = std::move(call(arguments, SCALAR_DECODE, 1)[0]);
        for (std::size_t job = 0; machine_.trace && job < jobs_; ++job) {
            const Cell cell = values[job];
            values->ensure(Nodes)[job] = trace_element(machine_, op_, team_, element_of(job), cell,
                                                       {cell.node}, address_node_);
        }
        if (lanes && !machine_.trace) compare_vectors(tensor, arguments, *values, lanes);
        deliver(std::move(values));
        if (machine_.overruns.value_or(0) && outside < jobs_)
            report(Kind::MatrixOutside, element_of(outside), offset_of(outside));
        machine_.overruns.reset();
    }

    std::vector<Borrowed> call(const std::vector<Borrowed>& arguments, u32 which, u32 results) {
        const u32 parameters = u32(arguments.size());
        for (std::size_t job = 0; machine_.trace && job < jobs_; ++job) {
            for (u32 at = 0; at < parameters; ++at) {
                machine_.trace->edge(address_node_, true);
                arguments[at]->ensure(Nodes)[job] = machine_.trace->add(
                    op_.site, team_[job % team_.count], at ? U32 : U64, arguments[at][job]);
            }
        }
        machine_.unsettle_stores_of(op_.immediate[which]);
        const u32 first = 1 + count_ + held_.count + (which == VECTOR_DECODE ? parameters + 1 : 0);
        return call_for_each(machine_, team_, op_.immediate[which],
                             op_.in.from(first, parameters + results), arguments);
    }

    // A device may call either function, so the bound has to hold both results.
    void compare_vectors(const Tensor& tensor, const std::vector<Borrowed>& arguments,
                         Columns& scalars, u32 lanes) {
        // The last argument is the coordinate along which a vector lies.
        const std::size_t last = 2 * std::size_t(tensor.rank);
        const u64* along = arguments[last]->column(Bits);
        auto comes_next = [&](std::size_t job, std::size_t before) {
            bool is_next = along[job] == along[before] + 1;
            for (std::size_t at = 1; at < last; ++at)
                is_next &= arguments[at]->column(Bits)[job] == arguments[at]->column(Bits)[before];
            return is_next;
        };
        // A job shares the call of its neighbour to the left or above, if they are in one vector.
        std::vector<u32> call_of(jobs_), lane_of(jobs_), firsts;
        for (std::size_t job = 0; job < jobs_; ++job) {
            lane_of[job] = u32(along[job]) % lanes;
            if (lane_of[job] && job && comes_next(job, job - 1))
                call_of[job] = call_of[job - 1];
            else if (lane_of[job] && job >= matrix_.columns &&
                     comes_next(job, job - matrix_.columns))
                call_of[job] = call_of[job - matrix_.columns];
            else
                call_of[job] = u32(firsts.size()), firsts.push_back(u32(job));
        }
        std::vector<Borrowed> own;
        own.reserve(arguments.size());
        for (const Borrowed& each : arguments)
            own.push_back(
                picked(machine_, *each, firsts.size(), [&](u32 at) { return firsts[at]; }));
        for (std::size_t at = 0; at < firsts.size(); ++at)
            own[last]->column(Bits)[at] -= lane_of[firsts[at]];
        const std::vector<Borrowed> results = call(own, VECTOR_DECODE, lanes);
        for (std::size_t job = 0; job < jobs_; ++job) {
            Cell scalar = scalars[job];
            const Cell vector = results[lane_of[job]][call_of[job]];
            if (scalar.bits == vector.bits && scalar.error >= vector.error &&
                scalar.tag >= vector.tag)
                continue;
            const double gap = scalar.bits == vector.bits ? 0
                               : is_float(op_.type)       ? std::fabs(scalar.real() - vector.real())
                                                          : OPEN;
            if (gap > scalar.error + vector.error && machine_.is_new(Kind::VectorDecode, op_))
                machine_.report(
                    Kind::VectorDecode, op_, team_[0],
                    {element_of(job), op_.type, i64(scalar.bits), i64(vector.bits), lane_of[job]});
            const double variance = std::max(scalar.variance(), gap * gap + vector.variance());
            scalar.error = gap < OPEN ? std::max(scalar.error, gap + vector.error) : OPEN;
            scalar.spread = is_float(op_.type) && gap < OPEN && variance < OPEN ? variance : 0;
            scalar.tag = std::max(scalar.tag, vector.tag);
            scalars.set(job, scalar);
        }
        machine_.work += 60 * jobs_;
    }

    Machine& machine_;
    const Op& op_;
    Team team_;
    Matrix matrix_;
    bool is_store_;
    Access access_;
    u32 count_, address_node_ = 0;
    Span<u32> held_;
    Spot base_;
    std::vector<i64> operands_;
    Borrowed cells_;               // of the matrix, row by row
    Borrowed elements_, offsets_;  // of the jobs
    std::size_t jobs_ = 0;
    std::vector<ByteRange> byte_ranges_;
    bool are_ranges_columns_ = false;
    // For a decode function, of each job: its block on each axis, and then its place in the block.
    std::vector<Borrowed> coordinates_;
};

template <bool is_store>
void transfer(Machine& machine, const Op& op) {
    if (!is_store && load_for_all_teams(machine, op)) return;
    each_whole_team(machine, op, Matrix(op, MATRIX),
                    [&](Team team) { Transfer(machine, op, team, is_store).run(); });
}

}  // namespace

void add_matrix_transfers(Table& table) {
    table.insert(table.end(), {{"LoadMatrix", transfer<false>, nullptr, 1, Role::Calls},
                               {"StoreMatrix", transfer<true>, nullptr, 1, Role::Stores}});
}

}  // namespace interpreter
