// Loads and stores of matrices: by a stride, or through a tensor layout and its decode functions.
#include "matrices.hpp"
#include "tensor.hpp"

namespace interpreter {
namespace {

// Where the immediates are. The first two are the object and an offset. A transfer by a stride has
// TENSOR at 0, and its unit is that of the stride.
enum : u32 {
    ALIGNMENT = 2,
    UNIT,
    MATRIX,
    IS_COLUMN_MAJOR = 8,
    OPERANDS,
    LANES,
    TENSOR,
    SCALAR_DECODE = 20,
    VECTOR_DECODE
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
          held_(op.in.from(1 + count_, matrix_.length(machine))) {}

    void run() {
        const bool has_object = is_store_ || op_.immediate[TENSOR];
        cells_ = has_object ? matrix_.gather(machine_, team_, held_) : Cells(matrix_.size());
        if (!read_operands())
            std::fill(cells_.begin(), cells_.end(), open_value());
        else if (op_.immediate[TENSOR])
            through_tensor();
        else
            by_stride();
        if (is_store_) check_distinct();
        if (is_store_ && base_.is_open) machine_.unsettle(op_.immediate[0]);
        for (std::size_t at = 0; base_.is_open && at < cells_.size(); ++at) cells_[at].open();
        if (!is_store_) matrix_.scatter(machine_, team_, op_.out, cells_);
        machine_.work += 25 * matrix_.size();
    }

private:
    struct Job {
        u32 element;
        i64 offset;  // of its block
        Tensor::Axes coordinate;
    };

    void report(Kind kind, u32 element, i64 offset = 0) {
        if (!machine_.is_new(kind, op_) || (base_.is_open && machine_.has_error)) return;
        const i64 memory = base_.memory ? base_.memory->index : -1;
        std::vector<i64> values{
            base_.object,         memory,          base_.offset, base_.end - base_.start, element,
            offset - base_.start, base_.robustness};
        values.insert(values.end(), operands_.begin(), operands_.end());
        machine_.report(kind, op_, team_[0], std::move(values));
    }

    bool read_operands() {
        const Cell& pointer = machine_.slots[op_.in[0]][team_[0]];
        base_ = machine_.resolve(op_, team_[0], pointer, op_.immediate[0], op_.immediate[1]);
        if (op_.immediate[TENSOR] || !machine_.shape.has_robust_matrices)
            base_.robustness = Unprotected;
        for (u32 at = 0; at <= count_; ++at) {
            const Cell& operand = machine_.slots[op_.in[at]][team_[0]];
            machine_.check_uniform(op_, team_, op_.in[at], at);
            base_.is_open |= !operand.is_exact();
            if (at) operands_.push_back(i64(operand.bits));
            if (machine_.trace) machine_.trace->edge(operand.node, true);
        }
        if (machine_.trace) address_node_ = machine_.trace->add(op_.site, -1, None, Cell{});
        if (!machine_.check_index(op_, team_[0], pointer, base_)) return false;
        if (base_.offset % op_.immediate[ALIGNMENT]) report(Kind::BrokenTransfer, 0);
        return true;
    }

    // Without a memory if it is outside.
    HOT Spot spot_at(u32 element, u64 distance, int bytes) {
        Spot spot = base_;
        spot.offset += i64(std::min(distance, u64{1} << 60));
        if (spot.memory && spot.offset >= spot.start && spot.offset + bytes <= spot.end) {
            if (spot.offset < spot.memory->start || spot.offset + bytes > spot.memory->end ||
                is_store_)
                machine_.check_region(op_, team_[0], spot, bytes, is_store_);
            return spot;
        }
        report(Kind::MatrixOutside, element, spot.offset);
        if (is_store_ && spot.robustness && spot.memory) spot.memory->is_unsettled = true;
        spot.memory = nullptr;
        return spot;
    }

    HOT void move(u32 element, u64 distance) {
        const Spot spot = spot_at(element, distance, op_.format.bytes);
        if (is_store_) {
            if (spot.memory) stored_.emplace_back(spot.offset, element);
            return;
        }
        cells_[element] = machine_.load(op_, spot, access_, element / team_.count, address_node_);
        if (machine_.trace)
            machine_.trace->nodes.back().lane = std::int16_t(team_[element % team_.count]);
    }

    void check_distinct() {
        if (!std::is_sorted(stored_.begin(), stored_.end()))
            std::sort(stored_.begin(), stored_.end());
        for (std::size_t at = 0; at < stored_.size(); ++at) {
            const auto [offset, element] = stored_[at];
            if (at + 1 < stored_.size() && stored_[at + 1].first == offset) {
                report(Kind::StoredTwice, stored_[at + 1].second, offset);
                cells_[stored_[at + 1].second].open();
                continue;
            }
            Spot spot = base_;
            spot.offset = offset;
            machine_.store(op_, spot, access_, cells_[element], address_node_);
        }
    }

    void by_stride() {
        const u64 pitch = u64(operands_[0]) * u64(op_.immediate[UNIT]),
                  bytes = u64(op_.format.bytes);
        if (pitch % u64(op_.immediate[ALIGNMENT]) || (is_store_ && !pitch))
            report(Kind::BrokenTransfer, 0);
        const u64 down = op_.immediate[IS_COLUMN_MAJOR] ? bytes : pitch,
                  across = op_.immediate[IS_COLUMN_MAJOR] ? pitch : bytes;
        for (u32 row = 0, element = 0; row < matrix_.rows; ++row)
            for (u32 column = 0; column < matrix_.columns; ++column)
                move(element++, row * down + column * across);
    }

    void through_tensor() {
        const Tensor tensor(op_.immediate.from(TENSOR, 9), operands_.data(), matrix_.columns,
                            is_store_);
        const u32 lanes = u32(op_.immediate[LANES]);
        const bool decodes = op_.immediate[SCALAR_DECODE] >= 0;
        report(Kind::FirstTransfer, 0);
        if (tensor.divides_by_zero()) {
            report(Kind::BrokenTransfer, 0);
            base_.is_open = true;
            return std::fill(cells_.begin(), cells_.end(), open_value());
        }
        const bool has_ragged_vectors = lanes && tensor.block[tensor.rank - 1] % lanes;
        if (tensor.breaks_a_rule() || has_ragged_vectors) report(Kind::BrokenTransfer, 0);
        if (tensor.has_odd_strides()) report(Kind::OddStrides, 0);
        std::vector<Job> jobs;
        for (u32 row = 0, element = 0; row < matrix_.rows; ++row) {
            for (u32 column = 0; column < matrix_.columns; ++column, ++element) {
                Job job{element, 0, {}};
                u64 index = 0;
                const Tensor::State state = tensor.find(row, column, job.coordinate, index);
                const u64 distance = std::min(index, u64{1} << 40) * u64(op_.immediate[UNIT]);
                if (state == Tensor::OutOfRange)
                    report(Kind::TensorRange, element), cells_[element] = open_value();
                if (state == Tensor::Clamped)
                    cells_[element] = decode(tensor.clamp_value & low_bits(8 * op_.format.bytes),
                                             op_.type, false);
                if (state == Tensor::Clamped && op_.format.bytes == 8 && tensor.clamp_value)
                    cells_[element].open();
                if (state != Tensor::Inside) continue;
                if (!decodes) {
                    move(element, distance);
                } else {
                    job.offset = base_.offset + i64(std::min(distance, u64{1} << 60));
                    jobs.push_back(job);
                }
            }
        }
        if (decodes) decode_all(tensor, jobs, has_ragged_vectors ? 0 : lanes);
    }

    // A block may lie anywhere, as long as the function does not read it.
    void decode_all(const Tensor& tensor, const std::vector<Job>& jobs, u32 lanes) {
        auto is_outside = [&](const Job& job) {
            return job.offset < base_.start || job.offset + op_.immediate[UNIT] > base_.end;
        };
        const auto outside = std::find_if(jobs.begin(), jobs.end(), is_outside);
        if (outside != jobs.end()) machine_.overruns = 0;
        const Cells values = call(tensor, jobs, SCALAR_DECODE, 1);
        for (std::size_t at = 0; at < jobs.size(); ++at) {
            Cell& cell = cells_[jobs[at].element] = values[at];
            if (machine_.trace)
                cell.node = trace_element(machine_, op_, team_, jobs[at].element, cell, {cell.node},
                                          address_node_);
        }
        if (lanes && !machine_.trace) compare_vectors(tensor, jobs, lanes);
        if (machine_.overruns.value_or(0) && outside != jobs.end())
            report(Kind::MatrixOutside, outside->element, outside->offset);
        machine_.overruns.reset();
    }

    Cells call(const Tensor& tensor, const std::vector<Job>& jobs, u32 which, u32 results) {
        const u32 parameters = 1 + 2 * tensor.rank;
        Cells arguments;
        arguments.reserve(jobs.size() * parameters);
        for (const Job& job : jobs) {
            arguments.push_back(
                integer((base_.memory ? base_.memory->address : 0) + u64(job.offset)));
            for (u32 axis = 0; axis < tensor.rank; ++axis)
                arguments.push_back(integer(job.coordinate[axis] / tensor.block[axis]));
            for (u32 axis = 0; axis < tensor.rank; ++axis)
                arguments.push_back(integer(job.coordinate[axis] % tensor.block[axis]));
        }
        for (std::size_t at = 0; machine_.trace && at < arguments.size(); ++at) {
            machine_.trace->edge(address_node_, true);
            arguments[at].node = machine_.trace->add(op_.site, team_[at / parameters % team_.count],
                                                     at % parameters ? U32 : U64, arguments[at]);
        }
        machine_.unsettle_stores_of(op_.immediate[which]);
        const u32 first = 1 + count_ + held_.count + (which == VECTOR_DECODE ? parameters + 1 : 0);
        return call_for_each(machine_, team_, op_.immediate[which],
                             op_.in.from(first, parameters + results), results, arguments);
    }

    // A device may call either function, so the bound has to hold both results.
    void compare_vectors(const Tensor& tensor, const std::vector<Job>& jobs, u32 lanes) {
        std::map<Tensor::Axes, std::size_t> numbers;
        std::vector<Job> vectors;
        std::vector<std::size_t> places;
        for (Job job : jobs) {
            const u32 lane = job.coordinate[tensor.rank - 1] % lanes;
            job.coordinate[tensor.rank - 1] -= lane;
            const auto [found, is_new] = numbers.try_emplace(job.coordinate, vectors.size());
            if (is_new) vectors.push_back(job);
            places.push_back(found->second * lanes + lane);
        }
        const Cells values = call(tensor, vectors, VECTOR_DECODE, lanes);
        for (std::size_t at = 0; at < jobs.size(); ++at) {
            Cell& scalar = cells_[jobs[at].element];
            const Cell& vector = values[places[at]];
            const double gap = scalar.bits == vector.bits ? 0
                               : is_float(op_.type)       ? std::fabs(scalar.real() - vector.real())
                                                          : OPEN;
            if (gap > scalar.error + vector.error && machine_.is_new(Kind::VectorDecode, op_))
                machine_.report(Kind::VectorDecode, op_, team_[0],
                                {jobs[at].element, op_.type, i64(scalar.bits), i64(vector.bits),
                                 i64(places[at] % lanes)});
            scalar.error = gap < OPEN ? std::max(scalar.error, gap + vector.error) : OPEN;
            scalar.tag = std::max(scalar.tag, vector.tag);
        }
        machine_.work += 60 * jobs.size();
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
    Cells cells_;
    std::vector<std::pair<i64, u32>> stored_;
};

template <bool is_store>
void transfer(Machine& machine, const Op& op) {
    each_whole_team(machine, op, Matrix(op, MATRIX),
                    [&](Team team) { Transfer(machine, op, team, is_store).run(); });
}

}  // namespace

void add_matrix_transfers(Table& table) {
    table.insert(table.end(), {{"LoadMatrix", transfer<false>, nullptr, 1, Role::Calls},
                               {"StoreMatrix", transfer<true>, nullptr, 1, Role::Stores}});
}

}  // namespace interpreter
