// The product of matrices. The specification promises no accuracy for floats, so the bound is our
// policy: that of a sum in any order, in the accumulator's type, with truncation and flushing.
#include "matrices.hpp"
#include "precision.hpp"

namespace interpreter {
namespace {

enum Operands : i64 { SignedA = 1, SignedB = 2, SignedC = 4, SignedResult = 8, Saturating = 16 };

struct Sizes {
    u32 m, n, k;
};

template <class T>
std::vector<T> multiplied(const std::vector<T>& a, const std::vector<T>& b, Sizes sizes) {
    std::vector<T> made(std::size_t(sizes.m) * sizes.n);
    for (std::size_t row = 0; row < sizes.m; ++row) {
        T* __restrict sums = &made[row * sizes.n];
        for (std::size_t k = 0; k < sizes.k; ++k) {
            const T factor = a[row * sizes.k + k];
            const T* __restrict line = &b[k * sizes.n];
            for (std::size_t column = 0; column < sizes.n; ++column)
                sums[column] += factor * line[column];
        }
    }
    return made;
}

template <class Field>
auto each_of(const Cells& cells, Field field) {
    std::vector<decltype(field(cells[0]))> made(cells.size());
    std::transform(cells.begin(), cells.end(), made.begin(), field);
    return made;
}

// One cell for each row of A or column of B, with the worst of its errors and tags, and its node.
Cells summarise(Machine& machine, const Op& op, const Cells& cells, u32 lines, u32 line_step,
                u32 step) {
    Cells made(lines);
    for (u32 line = 0; line < lines; ++line) {
        for (u32 k = 0; k < cells.size() / lines; ++k) {
            const Cell& cell = cells[line * line_step + k * step];
            made[line].error = std::max(made[line].error, cell.error),
            made[line].tag = std::max(made[line].tag, cell.tag);
            if (machine.trace) machine.trace->edge(cell.node);
        }
        if (machine.trace) made[line].node = machine.trace->add(op.site, -1, None, Cell{});
    }
    return made;
}

void add_floats(Machine& machine, const Op& op, u32 lane, const Cells& a, const Cells& b, Cells& c,
                Sizes sizes) {
    const double tiny_a = FORMATS[op.source].tiny, tiny_b = FORMATS[op.immediate[13]].tiny;
    auto value = [](const Cell& cell) { return cell.real(); };
    auto size = [](const Cell& cell) { return size_of(cell); };
    auto reach = [](double tiny) {
        return [tiny](const Cell& cell) {
            return size_of(cell) + std::max(cell.error, size_of(cell) < tiny ? size_of(cell) : 0);
        };
    };
    const auto sums = multiplied(each_of(a, value), each_of(b, value), sizes);
    const auto sizes_a = each_of(a, size), sizes_b = each_of(b, size),
               far_a = each_of(a, reach(tiny_a)), far_b = each_of(b, reach(tiny_b));
    const auto masses = multiplied(sizes_a, sizes_b, sizes);
    const auto reaches =
        far_a == sizes_a && far_b == sizes_b ? masses : multiplied(far_a, far_b, sizes);
    // Units for 8-bit floats may sum in fewer bits than the accumulator has.
    const double eps =
        bytes_of(op.source) == 1 ? std::max(op.format.eps, FORMATS[F16].eps) : op.format.eps;
    const double growth = std::expm1((sizes.k + 2) * std::log1p(eps));
    for (std::size_t at = 0; at < c.size(); ++at) {
        const Cell before = c[at];
        const double mass = reaches[at] + size_of(before) + before.error,
                     exact = sums[at] + before.real();
        const double error = before.error + std::max(reaches[at] - masses[at], 0.0) +
                             growth * mass + (mass > 0 ? 2 * sizes.k * op.format.tiny : 0);
        c[at] = settle(op, exact, mass <= op.format.top ? error : OPEN, before.tag);
        if (std::isinf(before.real()) && before.is_exact() && reaches[at] < OPEN) c[at] = before;
        if (!(size_of(c[at]) < OPEN))
            report_non_finite(At{machine, op, lane}, c[at], real(reaches[at]), before, before);
    }
}

void add_integers(const Op& op, const Cells& a, const Cells& b, Cells& c, Sizes sizes) {
    const i64 how = op.immediate[12];
    auto widened = [](Type type, bool is_signed) {
        const int unused = 64 - FORMATS[type].digits;
        return [=](const Cell& cell) {
            return is_signed ? u64(i64(cell.bits << unused) >> unused) : cell.bits;
        };
    };
    const auto left = each_of(a, widened(op.source, how & SignedA)),
               right = each_of(b, widened(Type(op.immediate[13]), how & SignedB));
    const auto sums = multiplied(left, right, sizes);
    const auto before = each_of(c, widened(Type(op.immediate[14]), how & SignedC));
    const i64 high = i64(how & SignedResult || op.type == U64 ? op.mask >> 1 : op.mask),
              low = how & SignedResult ? -high - 1 : 0;
    for (std::size_t at = 0; at < c.size(); ++at) {
        u64 total = sums[at] + before[at];
        if (how & Saturating) total = u64(std::clamp(i64(total), low, high));
        const bool overflows = how & Saturating && (i64(sums[at]) < low || i64(sums[at]) > high);
        c[at] = Cell{total & op.mask, c[at].is_exact() && !overflows ? 0 : OPEN, 0, 0, 0, None,
                     c[at].tag};
    }
}

// Immediates: A, B, the result, the Operands, and the types of B and C.
void multiply(Machine& machine, const Op& op) {
    const Matrix left(op, 0), right(op, 4), result(op, 8);
    const Sizes sizes{result.rows, result.columns, left.columns};
    if (left.rows != sizes.m || right.columns != sizes.n || right.rows != sizes.k)
        throw Refusal("a product of matrices whose sizes do not fit");
    const u32 length_a = left.length(machine), length_b = right.length(machine);
    each_whole_team(machine, op, result, [&](Team team) {
        const Cells a = left.gather(machine, team, op.in.from(0, length_a));
        const Cells b = right.gather(machine, team, op.in.from(length_a, length_b));
        Cells c = result.gather(machine, team, op.in.from(length_a + length_b, op.out.count));
        const auto nodes = machine.trace ? each_of(c, [](const Cell& cell) { return cell.node; })
                                         : std::vector<u32>();
        const Cells rows = summarise(machine, op, a, sizes.m, sizes.k, 1),
                    columns = summarise(machine, op, b, sizes.n, 1, sizes.n);
        if (is_float(op.type))
            add_floats(machine, op, team[0], a, b, c, sizes);
        else
            add_integers(op, a, b, c, sizes);
        for (u32 i = 0, at = 0; i < sizes.m; ++i) {
            for (u32 j = 0; j < sizes.n; ++j, ++at) {
                const double worst = std::max(rows[i].error, columns[j].error);
                if (worst == OPEN || (worst > 0 && !is_float(op.type))) c[at].open();
                c[at].tag = std::max({c[at].tag, rows[i].tag, columns[j].tag});
                if (machine.trace)
                    c[at].node = trace_element(machine, op, team, at, c[at],
                                               {rows[i].node, columns[j].node, nodes[at]});
            }
        }
        result.scatter(machine, team, op.out, c);
        machine.work += u64(c.size()) * sizes.k + 10 * (a.size() + b.size() + c.size());
    });
}

}  // namespace

void add_product(Table& table) {
    table.push_back({"MultiplyMatrices", multiply, nullptr, 1, Role::Shares});
}

}  // namespace interpreter
