// The product of matrices. The specification promises no accuracy for floats, so the bound is our
// policy: that of a sum in any order, in the accumulator's type, with truncation and flushing.
//
// It takes up to three real products: of the values, of their sizes (the masses), and of their
// sizes with their errors added (the reaches). The expected error needs no fourth, because it is
// estimated from the mean squares of each row of A and each column of B.
#include "gemm.hpp"
#include "matrices.hpp"
#include "precision.hpp"
#include "real_lanes.hpp"

namespace interpreter {
namespace {

enum Operands : i64 { SignedA = 1, SignedB = 2, SignedC = 4, SignedResult = 8, Saturating = 16 };

// The arrays of one product. A thread keeps them, to spare the next product the allocations.
struct Workspace {
    // Of A or B. A line is a row of A, or a column of B.
    struct Factor {
        std::vector<double> values, sizes, reaches;
        std::vector<double> squares, variances, ratios;  // for each line: two sums, and their ratio
        bool is_exact = true;
    };
    Factor a, b;
    std::vector<double> sums, masses, reaches, panel;
};

double* room_in(std::vector<double>& array, std::size_t count) {
    if (array.size() < count) array.resize(count);
    return array.data();
}

void prepare(Workspace::Factor& factor, Columns& cells, double tiny, std::size_t rows,
             std::size_t columns, bool lines_are_rows) {
    const std::size_t count = rows * columns, lines = lines_are_rows ? rows : columns;
    const u64 *bits = cells.column(Bits),
              *errors = cells.has(Errors) ? cells.column(Errors) : nullptr;
    const u64* spreads = errors ? cells.ensure(Spreads) : nullptr;
    double *values = room_in(factor.values, count), *sizes = room_in(factor.sizes, count),
           *reaches = room_in(factor.reaches, count);
    double *squares = room_in(factor.squares, lines), *variances = room_in(factor.variances, lines),
           *ratios = room_in(factor.ratios, lines);
    factor.is_exact = !vectorized([=] {
        using namespace branchless;
        u64 differs = 0;
        FOR_RANGE(i, (Range{0, count})) {
            const double value = bit_cast<double>(bits[i]), size = std::fabs(value);
            const double flushed = only_if(mask(size < tiny), size);
            values[i] = value, sizes[i] = size, reaches[i] = size + flushed;
            differs |= bit_cast<u64>(flushed);
        }
        if (errors) {
            FOR_RANGE(i, (Range{0, count})) {
                reaches[i] = larger(reaches[i], sizes[i] + bit_cast<double>(errors[i]));
                differs |= errors[i];
            }
        }
        return differs;
    });
    std::fill_n(squares, lines, 0), std::fill_n(variances, lines, 0);
    vectorized([=] {
        auto variance_at = [=](std::size_t i) {
            return branchless::Real{0, bit_cast<double>(errors[i]), bit_cast<double>(spreads[i]), 0,
                                    0}
                .variance();
        };
        auto square_at = [=](std::size_t i) { return values[i] * values[i]; };
        auto add_up = [=](double* totals, auto term_at) {
            for (std::size_t row = 0; row < rows; ++row) {
                const std::size_t first = row * columns;
                if (!lines_are_rows) {
                    FOR_RANGE(i, (Range{0, columns})) totals[i] += term_at(first + i);
                    continue;
                }
                double parts[VECTOR] = {};
                std::size_t done = 0;
                for (; done + VECTOR <= columns; done += VECTOR)
                    for (std::size_t i = 0; i < VECTOR; ++i) parts[i] += term_at(first + done + i);
                for (; done < columns; ++done) parts[0] += term_at(first + done);
                for (double part : parts) totals[row] += part;
            }
        };
        add_up(squares, square_at);
        if (errors) add_up(variances, variance_at);
    });
    for (std::size_t line = 0; line < lines; ++line)
        ratios[line] = squares[line] > 0 ? variances[line] / squares[line] : 0;
}

// What the k terms of one element add up to.
struct Addends {
    double sum, mass, reach;
    double carried, relative;  // two estimates of the variance that the operands' errors cause
};

// How one operation adds terms to its accumulator.
struct Policy {
    double growth, flushed, per_term, rounding;

    Policy(const Op& op, std::size_t k) {
        // Units for 8-bit floats may sum in fewer bits than the accumulator has.
        const double eps =
            bytes_of(op.source) == 1 ? std::max(op.format.eps, FORMATS[F16].eps) : op.format.eps;
        growth = std::expm1(double(k + 2) * std::log1p(eps));
        flushed = 2 * double(k) * op.format.tiny, per_term = 1 / double(k);
        // Each addition may round, by a quarter of the relative step on average.
        rounding = double(k + 4) * square(eps / 4);
    }

    HOT double mass(const Addends& terms, double before, double error) const {
        return terms.reach + std::fabs(before) + error;
    }

    HOT double error(const Addends& terms, double mass, double before) const {
        using namespace branchless;
        return before + larger(terms.reach - terms.mass, 0) + growth * mass +
               only_if(mask(mass > 0), flushed);
    }

    HOT double variance(const Addends& terms, double before, double variance_before) const {
        using branchless::larger;
        const double squares = larger(square(terms.mass) * per_term, square(terms.sum));
        const double partial_sums = larger(square(before), square(before + terms.sum)) + squares;
        return variance_before + larger(terms.carried, terms.relative * squares) +
               rounding * partial_sums;
    }
};

// The terms of one row of the result.
struct RowOfTerms {
    const double *sums, *masses, *reaches, *squares, *variances, *ratios;
    double own_squares, own_variances, own_ratio;

    RowOfTerms(const Workspace& space, const double* all_reaches, std::size_t row, std::size_t n,
               double per_term)
        : sums(&space.sums[row * n]),
          masses(&space.masses[row * n]),
          reaches(all_reaches + row * n),
          squares(space.b.squares.data()),
          variances(space.b.variances.data()),
          ratios(space.b.ratios.data()),
          own_squares(space.a.squares[row] * per_term),
          own_variances(space.a.variances[row] * per_term),
          own_ratio(space.a.ratios[row]) {}

    HOT Addends operator[](std::size_t i) const {
        return {sums[i], masses[i], reaches[i],
                own_variances * squares[i] + own_squares * variances[i], own_ratio + ratios[i]};
    }
};

Cell accumulated(const At& at, const Policy& policy, const Addends& terms, const Cell& before) {
    const Op& op = at.op;
    const double mass = policy.mass(terms, before.real(), before.error);
    const double error = mass <= op.format.top ? policy.error(terms, mass, before.error) : OPEN;
    Cell made = with_spread(op, settle(op, terms.sum + before.real(), error, before.tag),
                            policy.variance(terms, before.real(), before.variance()));
    if (std::isinf(before.real()) && before.is_exact() && terms.reach < OPEN) made = before;
    if (!(size_of(made) < OPEN)) report_non_finite(at, made, real(terms.reach), before, before);
    return made;
}

// Does what `accumulated` does for one row, and returns false if a result is not finite.
bool accumulate_row(const Op& op, const Policy& given, const RowOfTerms& terms, const Columns& c,
                    Columns& made, Range range) {
    using namespace branchless;
    const u64 *bits = c.column(Bits), *errors = c.column(Errors), *spreads = c.column(Spreads);
    return !vectorized([=, r = Rounding(op), policy = given, row = terms, target = Target(made)] {
        Mask failed = 0;
        FOR_RANGE(i, range) {
            Real before{bit_cast<double>(bits[i]), bit_cast<double>(errors[i]),
                        bit_cast<double>(spreads[i]), 0, 0};
            Addends own = row[i - range.first];
            const double mass = policy.mass(own, before.value, before.error);
            const double error =
                pick(mask(mass <= r.top), policy.error(own, mass, before.error), OPEN);
            Real after = r.settle(own.sum + before.value, error, 0, 0,
                                  policy.variance(own, before.value, before.variance()));
            target.set(i, after);
            failed |= ~mask(after.size() <= r.top);
        }
        return failed;
    });
}

void add_floats(const At& at, const Policy& policy, Columns& a, Columns& b, Columns& c,
                Columns& made, GemmSizes sizes) {
    static thread_local Workspace space;
    const Op& op = at.op;
    prepare(space.a, a, FORMATS[op.source].tiny, sizes.m, sizes.k, true);
    prepare(space.b, b, FORMATS[op.immediate[13]].tiny, sizes.k, sizes.n, false);
    double* panel = room_in(space.panel, PANEL_COLUMNS * sizes.k);
    auto multiplied = [&](std::vector<double> Workspace::Factor::* array,
                          std::vector<double>& into) {
        gemm((space.a.*array).data(), (space.b.*array).data(), room_in(into, sizes.m * sizes.n),
             sizes, panel);
        return into.data();
    };
    multiplied(&Workspace::Factor::values, space.sums);
    const double* reaches = multiplied(&Workspace::Factor::sizes, space.masses);
    if (!space.a.is_exact || !space.b.is_exact)
        reaches = multiplied(&Workspace::Factor::reaches, space.reaches);
    const bool has_kernel = branchless::Rounding::covers(op) && vectors != Vectors::None;
    c.ensure(Errors), c.ensure(Spreads);
    for (std::size_t row = 0; row < sizes.m; ++row) {
        const RowOfTerms terms(space, reaches, row, sizes.n, policy.per_term);
        const Range range{row * sizes.n, (row + 1) * sizes.n};
        if (has_kernel && accumulate_row(op, policy, terms, c, made, range)) continue;
        for (std::size_t i = range.first; i < range.end; ++i)
            made.set(i, accumulated(at, policy, terms[i - range.first], c[i]));
    }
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
        machine.work += c->size() * sizes.k + 10 * (a->size() + b->size() + c->size());
    });
}

}  // namespace

void add_product(Table& table) {
    table.push_back({"MultiplyMatrices", multiply, nullptr, 1, Role::Shares});
}

}  // namespace interpreter
