// The product of matrices. The specification promises no accuracy for floats, so the bound is our
// policy: that of a sum in any order, in the accumulator's type, with truncation and flushing.
//
// An element's bound is the sum over k of (growth * |a| + its error) * (|b| + its error), plus that
// of |a| times the error of b. So it takes one more real product beside that of the values, and a
// third only if many elements of B are inexact. The expected error takes none, because it is
// estimated from the mean squares of each row of A and each column of B.
//
// The floats of all teams are handled together, straight from their registers and into them.
#include <functional>

#include "gemm.hpp"
#include "matrices.hpp"
#include "precision.hpp"
#include "real_lanes.hpp"

namespace interpreter {
namespace {

enum Operands : i64 { SignedA = 1, SignedB = 2, SignedC = 4, SignedResult = 8, Saturating = 16 };

using branchless::Source;

// Where the elements of one matrix of each team are. A piece is a register, and has `length`
// elements of each team in turn. A matrix that was gathered is a single piece.
struct Pieces {
    std::vector<Source> sources;
    std::size_t first = 0, length = 0, teams = 0;

    std::size_t size() const { return sources.size() * length; }

    // Calls `visit(piece, lane, element)` at the start of each stretch. The elements are counted
    // team by team, and row by row.
    template <class Visit>
    HOT void each_stretch(Visit visit) const {
        const std::size_t count = sources.size();
        for (std::size_t piece = 0; piece < count; ++piece)
            for (std::size_t team = 0; team < teams; ++team)
                visit(piece, first + team * length, (team * count + piece) * length);
    }
};

// Of A or B, for all teams.
struct Factor {
    Pieces pieces;
    std::vector<double> values, errors, variances, weights;
    bool is_exact = true;
};

// For each row of A or column of B of one team.
struct LineSums {
    std::vector<double> squares, variances, ratios;
};

// The arrays of one product. A thread keeps them, to spare the next product the allocations.
struct Workspace {
    Factor a, b;
    Pieces c;
    std::vector<branchless::Target> targets;
    LineSums rows, columns;
    std::vector<double> sums, errors, variances;  // of the k terms of each element of each team
    std::vector<double> extra, panel;
};

double* room_in(std::vector<double>& array, std::size_t count) {
    if (array.size() < count) array.resize(count);
    return array.data();
}

// The k terms of one element.
struct Addends {
    double sum, error, variance;
};

// How one operation adds terms to its accumulator.
struct Policy {
    double growth, to_reach, flushed, per_term, rounding;

    Policy(const Op& op, std::size_t k) {
        // Units for 8-bit floats may sum in fewer bits than the accumulator has.
        const double eps =
            bytes_of(op.source) == 1 ? std::max(op.format.eps, FORMATS[F16].eps) : op.format.eps;
        growth = std::expm1(double(k + 2) * std::log1p(eps)), to_reach = 1 / growth;
        flushed = 2 * double(k) * op.format.tiny, per_term = 1 / double(k);
        // Each addition may round, by a quarter of the relative step on average.
        rounding = double(k + 4) * square(eps / 4);
    }

    // No partial sum is larger.
    HOT double mass(const Addends& terms, double before, double error) const {
        return terms.error * to_reach + (std::fabs(before) + error);
    }

    HOT double error(const Addends& terms, double before, double error) const {
        using namespace branchless;
        const double total = terms.error + (error + growth * (std::fabs(before) + error));
        return total + only_if(mask(total > 0), flushed);
    }

    HOT double variance(const Addends& terms, double before, double variance) const {
        return variance + terms.variance +
               rounding * branchless::larger(square(before), square(before + terms.sum));
    }
};

// A weight is the size with its error, times `of_reach`, and perhaps the error once more.
void read_factor(Factor& factor, double tiny, double of_reach, bool adds_error) {
    using namespace branchless;
    const std::size_t count = factor.pieces.size() * factor.pieces.teams;
    double *values = room_in(factor.values, count), *errors = room_in(factor.errors, count),
           *variances = room_in(factor.variances, count), *weights = room_in(factor.weights, count);
    const Mask with_error = mask(adds_error);
    factor.is_exact = !vectorized([=, &pieces = factor.pieces] {
        u64 any_error = 0;
        const Range stretch{0, pieces.length};
        pieces.each_stretch([&](std::size_t piece, std::size_t lane, std::size_t element) {
            Source source = pieces.sources[piece];
            FOR_RANGE(i, stretch) {
                Real x = source[lane + i];
                const double error = larger(x.error, only_if(mask(x.size() < tiny), x.size()));
                values[element + i] = x.value, errors[element + i] = error;
                variances[element + i] = x.spread;
                weights[element + i] = (x.size() + error) * of_reach + only_if(with_error, error);
                any_error |= bit_cast<u64>(error);
            }
        });
        return any_error;
    });
}

HOT void sum_rows(const double* values, const double* spreads, GemmSizes sizes, LineSums& sums) {
    constexpr std::size_t WAYS = 4;
    for (std::size_t row = 0; row < sizes.m; ++row, values += sizes.k, spreads += sizes.k) {
        double squares[WAYS] = {}, variances[WAYS] = {};
        std::size_t k = 0;
        for (; k + WAYS <= sizes.k; k += WAYS)
            for (std::size_t i = 0; i < WAYS; ++i)
                squares[i] += square(values[k + i]), variances[i] += spreads[k + i];
        for (; k < sizes.k; ++k) squares[0] += square(values[k]), variances[0] += spreads[k];
        sums.squares[row] = (squares[0] + squares[2]) + (squares[1] + squares[3]);
        sums.variances[row] = (variances[0] + variances[2]) + (variances[1] + variances[3]);
    }
}

HOT void sum_columns(const double* values, const double* spreads, GemmSizes sizes, LineSums& sums) {
    double *squares = sums.squares.data(), *variances = sums.variances.data();
    const Range line{0, sizes.n};
    FOR_RANGE(i, line) squares[i] = square(values[i]), variances[i] = spreads[i];
    for (std::size_t k = 1; k < sizes.k; ++k) {
        values += sizes.n, spreads += sizes.n;
        FOR_RANGE(i, line) squares[i] += square(values[i]), variances[i] += spreads[i];
    }
}

HOT void find_ratios(LineSums& sums, std::size_t count) {
    using namespace branchless;
    const double *squares = sums.squares.data(), *variances = sums.variances.data();
    double* ratios = sums.ratios.data();
    const Range all{0, count};
    FOR_RANGE(i, all) ratios[i] = only_if(mask(squares[i] > 0), variances[i] / squares[i]);
}

// The mean squares cover terms of similar size. Where a few large terms make up the sum, the
// relative errors of its row and its column cover those.
void estimate_variances(Workspace& space, const Policy& policy, GemmSizes sizes, std::size_t team) {
    const std::size_t in_a = team * sizes.m * sizes.k, in_b = team * sizes.k * sizes.n;
    vectorized([=, &space] {
        LineSums &rows = space.rows, &columns = space.columns;
        sum_rows(&space.a.values[in_a], &space.a.variances[in_a], sizes, rows);
        sum_columns(&space.b.values[in_b], &space.b.variances[in_b], sizes, columns);
        find_ratios(rows, sizes.m), find_ratios(columns, sizes.n);
        const double *squares = columns.squares.data(), *spreads = columns.variances.data(),
                     *ratios = columns.ratios.data();
        const double* sums = &space.sums[team * sizes.m * sizes.n];
        double* variances = &space.variances[team * sizes.m * sizes.n];
        const Range line{0, sizes.n};
        for (std::size_t row = 0; row < sizes.m; ++row, sums += sizes.n, variances += sizes.n) {
            const double of_spreads = rows.squares[row] * policy.per_term, ratio = rows.ratios[row];
            const double of_squares =
                rows.variances[row] * policy.per_term + policy.rounding * of_spreads;
            FOR_RANGE(i, line) {
                variances[i] = of_squares * squares[i] + of_spreads * spreads[i] +
                               (ratio + ratios[i]) * square(sums[i]);
            }
        }
    });
}

// Adds the sizes of A times the errors of B. Often only a few subnormals in B have any.
void add_errors_of_b(Workspace& space, GemmSizes sizes, std::size_t team) {
    const double *a = &space.a.values[team * sizes.m * sizes.k],
                 *b = &space.b.errors[team * sizes.k * sizes.n];
    double* errors = &space.errors[team * sizes.m * sizes.n];
    const std::size_t count = sizes.k * sizes.n;
    const std::size_t inexact = vectorized([=] {
        u64 found = 0;
        FOR_RANGE(i, (Range{0, count})) found -= branchless::mask(b[i] != 0);
        return found;
    });
    if (inexact <= count / 32) {
        for (std::size_t at = 0, left = inexact; left; ++at) {
            if (b[at] == 0) continue;
            --left;
            const std::size_t k = at / sizes.n, column = at % sizes.n;
            for (std::size_t row = 0; row < sizes.m; ++row)
                errors[row * sizes.n + column] += std::fabs(a[row * sizes.k + k]) * b[at];
        }
        return;
    }
    double* sizes_of_a = room_in(space.extra, sizes.m * (sizes.k + sizes.n));
    double* products = sizes_of_a + sizes.m * sizes.k;
    std::transform(a, a + sizes.m * sizes.k, sizes_of_a, [](double x) { return std::fabs(x); });
    gemm(sizes_of_a, b, products, sizes, space.panel.data());
    std::transform(errors, errors + sizes.m * sizes.n, products, errors, std::plus<>());
}

void find_addends(Workspace& space, const Op& op, const Policy& policy, GemmSizes sizes) {
    read_factor(space.a, FORMATS[op.source].tiny, policy.growth, true);
    read_factor(space.b, FORMATS[op.immediate[13]].tiny, 1, false);
    const std::size_t teams = space.c.teams, size = sizes.m * sizes.n;
    for (auto* each : {&space.sums, &space.errors, &space.variances}) room_in(*each, teams * size);
    for (LineSums* sums : {&space.rows, &space.columns})
        for (auto* each : {&sums->squares, &sums->variances, &sums->ratios})
            room_in(*each, std::max(sizes.m, sizes.n));
    double* panel = room_in(space.panel, PANEL_COLUMNS * sizes.k);
    for (std::size_t team = 0; team < teams; ++team) {
        const std::size_t in_a = team * sizes.m * sizes.k, in_b = team * sizes.k * sizes.n;
        gemm(&space.a.values[in_a], &space.b.values[in_b], &space.sums[team * size], sizes, panel);
        gemm(&space.a.weights[in_a], &space.b.weights[in_b], &space.errors[team * size], sizes,
             panel);
        if (!space.b.is_exact) add_errors_of_b(space, sizes, team);
        estimate_variances(space, policy, sizes, team);
    }
}

Cell accumulated(const At& at, const Policy& policy, const Addends& terms, const Cell& before) {
    const Op& op = at.op;
    const bool fits = policy.mass(terms, before.real(), before.error) <= op.format.top;
    const double error = fits ? policy.error(terms, before.real(), before.error) : OPEN;
    Cell made = with_spread(op, settle(op, terms.sum + before.real(), error, before.tag),
                            policy.variance(terms, before.real(), before.variance()));
    if (std::isinf(before.real()) && before.is_exact() && terms.error < OPEN) made = before;
    if (!(size_of(made) < OPEN)) report_non_finite(at, made, real(terms.error), before, before);
    return made;
}

// Does what `accumulated` does for all elements, and returns false if a result is not finite.
bool accumulate(const Op& op, const Policy& policy, const Workspace& space) {
    using namespace branchless;
    const double *sums = space.sums.data(), *errors = space.errors.data(),
                 *variances = space.variances.data();
    const Range lanes{space.c.first, space.c.first + space.c.teams * space.c.length};
    const std::size_t length = space.c.length, size = space.c.size();
    return !vectorized([=, &space, r = Rounding(op)] {
        const Range stretch{0, length};
        Mask failed = 0;
        for (std::size_t piece = 0; piece < space.targets.size(); ++piece) {
            Source source = space.c.sources[piece];
            Target target = space.targets[piece];
            std::size_t element = piece * length;
            for (std::size_t lane = lanes.first; lane < lanes.end;
                 lane += length, element += size) {
                FOR_RANGE(i, stretch) {
                    Real before = source[lane + i];
                    Addends terms{sums[element + i], errors[element + i], variances[element + i]};
                    const Mask fits = mask(policy.mass(terms, before.value, before.error) <= r.top);
                    const double error =
                        pick(fits, policy.error(terms, before.value, before.error), OPEN);
                    target.bits[lane + i] = bit_cast<u64>(terms.sum + before.value);
                    target.errors[lane + i] = bit_cast<u64>(error);
                    target.spreads[lane + i] =
                        bit_cast<u64>(policy.variance(terms, before.value, before.spread));
                }
            }
            FOR_RANGE(i, lanes) {
                Real made =
                    r.settle({target[i].value, target[i].error, target[i].spread, 0, r.form});
                target.bits[i] = bit_cast<u64>(made.value),
                target.errors[i] = bit_cast<u64>(made.error);
                target.spreads[i] = bit_cast<u64>(made.spread), target.terms[i] = made.terms;
                failed |= mask(bit_cast<u64>(made.value) == LEFT_OUT);
            }
        }
        return failed;
    });
}

Workspace& workspace() {
    static thread_local Workspace space;
    return space;
}

// Of one team, whose matrices have been gathered.
void add_floats(const At& at, const Policy& policy, Columns& a, Columns& b, const Columns& c,
                Columns& made, GemmSizes sizes) {
    Workspace& space = workspace();
    auto as_one_piece = [](Pieces& pieces, Columns& cells) {
        cells.ensure(Errors), cells.ensure(Spreads), cells.ensure(Excesses), cells.ensure(Terms);
        pieces = {{Source(cells)}, 0, cells.size(), 1};
    };
    as_one_piece(space.a.pieces, a), as_one_piece(space.b.pieces, b);
    space.c.teams = 1;
    find_addends(space, at.op, policy, sizes);
    for (std::size_t i = 0; i < made.size(); ++i)
        made.set(
            i, accumulated(at, policy, {space.sums[i], space.errors[i], space.variances[i]}, c[i]));
}

// Gives each element the greatest tag of its row of A, its column of B, and its element of C.
void pass_on_tags(Machine& machine, const Op& op, const Workspace& space, GemmSizes sizes) {
    std::vector<u64> rows(space.c.teams * sizes.m), columns(space.c.teams * sizes.n);
    const u32* slots = op.in.begin();
    auto each_tag = [&](const Pieces& pieces, auto visit) {
        pieces.each_stretch([&](std::size_t piece, std::size_t lane, std::size_t element) {
            const u64* tags = machine.columns_of(slots[piece]).or_zeros(Tags) + lane;
            for (std::size_t i = 0; i < pieces.length; ++i)
                if (tags[i]) visit(u32(element + i), tags[i]);
        });
        slots += pieces.sources.size();
    };
    const u32 m = u32(sizes.m), n = u32(sizes.n), k = u32(sizes.k);
    each_tag(space.a.pieces, [&](u32 at, u64 tag) { rows[at / k] = std::max(rows[at / k], tag); });
    each_tag(space.b.pieces, [&](u32 at, u64 tag) {
        u64& own = columns[at / (k * n) * n + at % n];
        own = std::max(own, tag);
    });
    space.c.each_stretch([&](std::size_t piece, std::size_t lane, std::size_t element) {
        const u64* before = machine.columns_of(slots[piece]).or_zeros(Tags) + lane;
        u64* tags = machine.slots[op.out[piece]].columns->claim(Tags) + lane;
        const u64* own_columns = &columns[u32(element) / (m * n) * n];
        u32 row = u32(element) / n, column = u32(element) % n;
        for (std::size_t i = 0; i < space.c.length; ++i) {
            tags[i] = std::max({before[i], rows[row], own_columns[column]});
            if (++column == n) column = 0, ++row;
        }
    });
}

void redo_left_out(Machine& machine, const Op& op, const Policy& policy, const Workspace& space) {
    const u32* accumulators = op.in.end() - op.out.count;
    const std::size_t length = space.c.length, size = space.c.size();
    for (std::size_t team = 0; team < space.c.teams; ++team) {
        const At at{machine, op, u32(space.c.first + team * length)};
        for (std::size_t piece = 0; piece < op.out.count; ++piece) {
            Columns& made = *machine.slots[op.out[piece]].columns;
            for (u32 lane = at.lane; lane < at.lane + length; ++lane) {
                if (made.column(Bits)[lane] != branchless::LEFT_OUT) continue;
                const std::size_t i = team * size + piece * length + (lane - at.lane);
                made.set(lane, accumulated(at, policy,
                                           {space.sums[i], space.errors[i], space.variances[i]},
                                           machine.slots[accumulators[piece]][lane]));
            }
        }
    }
}

// Returns false unless all teams are whole, and the elements fill their registers.
bool add_floats_of_all_teams(Machine& machine, const Op& op, const Policy& policy,
                             GemmSizes sizes) {
    const Matrix left(op, 0), right(op, 4), result(op, 8);
    const u32 team = result.is_workgroup ? machine.shape.lanes : machine.shape.subgroup_size;
    const Range range = machine.range;
    if (!is_float(op.type) || !branchless::Rounding::covers(op) || machine.trace ||
        machine.shape.layout || !machine.is_solid() || range.first % team || range.end % team ||
        left.size() % team || right.size() % team || result.size() % team ||
        machine.has_idle_readers(machine.slots[op.out[0]]))
        return false;
    Workspace& space = workspace();
    const u32* slot = op.in.begin();
    bool is_tagged = false;
    for (const auto& [pieces, size] : {std::pair{&space.a.pieces, left.size()},
                                       {&space.b.pieces, right.size()},
                                       {&space.c, result.size()}}) {
        pieces->sources.clear();
        pieces->first = range.first, pieces->length = team, pieces->teams = range.size() / team;
        for (u32 at = 0; at < size; at += team) {
            const Columns& columns = machine.columns_of(*slot++);
            is_tagged = is_tagged || machine.has_any(columns, Tags);
            pieces->sources.emplace_back(columns);
        }
    }
    find_addends(space, op, policy, sizes);
    space.targets.clear();
    for (u32 each : op.out) {
        Columns& made = machine.output(each);
        space.targets.emplace_back(made);
        made.drop(Excesses);
    }
    if (!accumulate(op, policy, space)) redo_left_out(machine, op, policy, space);
    if (is_tagged) pass_on_tags(machine, op, space, sizes);
    return true;
}

void add_integers(const Op& op, const Columns& a, const Columns& b, const Columns& c, Columns& made,
                  GemmSizes sizes) {
    const i64 how = op.immediate[12];
    auto widened = [](const Columns& cells, Type type, bool is_signed) {
        const u64 sign = u64(is_signed) << (FORMATS[type].digits - 1);
        std::vector<u64> all(cells.column(Bits), cells.column(Bits) + cells.size());
        for (u64& bits : all) bits = (bits ^ sign) - sign;
        return all;
    };
    const auto left = widened(a, op.source, how & SignedA),
               right = widened(b, Type(op.immediate[13]), how & SignedB),
               before = widened(c, Type(op.immediate[14]), how & SignedC);
    std::vector<u64> sums(c.size());
    vectorized([=, totals = sums.data(), factors = left.data(), lines = right.data()] {
        for (std::size_t row = 0; row < sizes.m; ++row) {
            for (std::size_t k = 0; k < sizes.k; ++k) {
                const u64 factor = factors[row * sizes.k + k];
                FOR_RANGE(i, (Range{0, sizes.n}))
                totals[row * sizes.n + i] += factor * lines[k * sizes.n + i];
            }
        }
    });
    const i64 high = i64(how & SignedResult || op.type == U64 ? op.mask >> 1 : op.mask),
              low = how & SignedResult ? -high - 1 : 0;
    for (std::size_t at = 0; at < c.size(); ++at) {
        u64 total = sums[at] + before[at];
        if (how & Saturating) total = u64(std::clamp(i64(total), low, high));
        const bool overflows = how & Saturating && (i64(sums[at]) < low || i64(sums[at]) > high);
        made.set(at, Cell{total & op.mask, c[at].is_exact() && !overflows ? 0 : OPEN});
    }
}

// One cell for each row of A or column of B, with the worst of its errors and tags, and its node.
std::vector<Cell> summarise(Machine& machine, const Op& op, const Columns& cells, std::size_t lines,
                            std::size_t line_step, std::size_t step) {
    std::vector<Cell> made(lines);
    for (std::size_t line = 0; line < lines; ++line) {
        for (std::size_t k = 0; k < cells.size() / lines; ++k) {
            const Cell cell = cells[line * line_step + k * step];
            made[line].error = std::max(made[line].error, cell.error);
            made[line].tag = std::max(made[line].tag, cell.tag);
            if (machine.trace) machine.trace->edge(cell.node);
        }
        if (machine.trace) made[line].node = machine.trace->add(op.site, -1, None, Cell{});
    }
    return made;
}

// Gives each element the tags of what it was made from, and its node. An integer is exact only if
// all of that is.
void mark_results(Machine& machine, const Op& op, Team team, const Columns& a, const Columns& b,
                  const Columns& c, Columns& made, GemmSizes sizes) {
    const std::vector<Cell> rows = summarise(machine, op, a, sizes.m, sizes.k, 1),
                            columns = summarise(machine, op, b, sizes.n, 1, sizes.n);
    for (u32 i = 0, at = 0; i < sizes.m; ++i) {
        for (u32 j = 0; j < sizes.n; ++j, ++at) {
            Cell cell = made[at];
            if (!is_float(op.type) && !are_exact(rows[i], columns[j])) cell.open();
            cell.tag = std::max({c[at].tag, rows[i].tag, columns[j].tag});
            if (machine.trace)
                cell.node = trace_element(machine, op, team, at, cell,
                                          {rows[i].node, columns[j].node, c[at].node});
            made.set(at, cell);
        }
    }
}

bool has_tags(const Columns& cells) {
    const u64* tags = cells.column(Tags);
    return cells.has(Tags) && std::any_of(tags, tags + cells.size(), [](u64 tag) { return tag; });
}

// Immediates: A, B, the result, the Operands, and the types of B and C.
void multiply(Machine& machine, const Op& op) {
    const Matrix left(op, 0), right(op, 4), result(op, 8);
    const GemmSizes sizes{result.rows, result.columns, left.columns};
    if (left.rows != sizes.m || right.columns != sizes.n || right.rows != sizes.k)
        throw Refusal("a product of matrices whose sizes do not fit");
    const u32 length_a = left.length(machine), length_b = right.length(machine);
    const Policy policy(op, sizes.k);
    const u64 teams = result.is_workgroup ? 1 : machine.active.count / machine.shape.subgroup_size;
    machine.work +=
        teams * (result.size() * sizes.k + 10 * (left.size() + right.size() + result.size()));
    if (add_floats_of_all_teams(machine, op, policy, sizes)) return;
    each_whole_team(machine, op, result, [&](Team team) {
        const Borrowed a = left.gather(machine, team, op.in.from(0, length_a));
        const Borrowed b = right.gather(machine, team, op.in.from(length_a, length_b));
        const Borrowed c =
            result.gather(machine, team, op.in.from(length_a + length_b, op.out.count));
        const Borrowed made(machine.scratch, result.size());
        if (is_float(op.type))
            add_floats(At{machine, op, team[0]}, policy, *a, *b, *c, *made, sizes);
        else
            add_integers(op, *a, *b, *c, *made, sizes);
        const bool has_inexact_integers = !is_float(op.type) && (a->has(Errors) || b->has(Errors));
        if (machine.trace || has_inexact_integers || has_tags(*a) || has_tags(*b) || has_tags(*c))
            mark_results(machine, op, team, *a, *b, *c, *made, sizes);
        result.scatter(machine, team, op.out, *made);
    });
}

}  // namespace

void add_product(Table& table) {
    table.push_back({"MultiplyMatrices", multiply, nullptr, 1, Role::Shares});
}

}  // namespace interpreter
