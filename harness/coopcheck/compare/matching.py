"""Pairs each output of the new run with its counterpart in the old one, and measures their error.

Two runs of one computation may use other shaders, fuse other steps and order them otherwise, so
counterparts are first sought by value. An output whose values match nothing is then paired by its
place in the data-flow graph: its counterpart is computed from the same things. What is left has no
counterpart, as when one run fuses two steps and never stores what lies between them.

Each pair may differ by an allowance. It is the larger of the rounding that two such shaders may
add, and a multiple of the error that their inputs already had. So errors may drift, but not jump.
"""

from bisect import bisect_left
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.compare.likeness import leads_to_counterpart, likeness
from coopcheck.compare.pairs import OutputPair, Pairing, uploads_among
from coopcheck.compare.steps import CapturedRun, RunStep, StepOutput
from coopcheck.compare.values import Values, closest, ordinary_error

# The rounding that may part two shaders on equal inputs, as an overall error.
SAME_SHADER = 1e-4  # The order of atomic sums may still differ.
FULL_PRECISION = 1e-3
NARROW_PRECISION = 3e-2  # Either shader has a type of 8 or 16 bits.
GROWTH = 6  # by which one step may amplify the error of its inputs
DECAY = 0.7  # A small error after a large one may be luck, so the large one is forgotten slowly.

SIMILAR = 0.1  # Outputs with less error than this are tried as counterparts by value.
VALUE_WINDOW = 1024  # outputs on each side of where a counterpart is expected
GRAPH_WINDOW = 64
VALUE_WEIGHT = 0.25  # of similar values, beside the graph's evidence, which is up to about 2


def has_same_shader(old: RunStep, new: RunStep) -> bool:
    assert old.record and new.record
    return (old.record.spirv, old.record.pipeline) == (new.record.spirv, new.record.pipeline)


class Matching(Pairing):
    def __init__(self, old: CapturedRun, new: CapturedRun) -> None:
        super().__init__()
        self.old, self.new = old, new
        self._drift: dict[StepOutput, float] = {}  # of the new run's outputs
        self._largest_drift = 0.0
        # Integers that differ, and that rounding in their inputs may have decided.
        self.flipped: set[StepOutput] = set()
        self._pair_by_value()
        expected = 0
        for output in new.outputs:
            if pair := self._settle(output, expected):
                expected = pair.old.index + 1

    @property
    def pairs(self) -> list[OutputPair]:
        """In the order of the new run."""
        return [self._pairs[output] for output in self.new.outputs if output in self._pairs]

    def values_of(self, old: StepOutput, new: StepOutput) -> tuple[Values, Values]:
        # The type of a binding in which nothing changed could not be guessed from its values.
        old_scalar = old.scalar if old.count else new.scalar
        new_scalar = new.scalar if new.count else old.scalar
        if has_same_shader(old.step, new.step) and old.port.key == new.port.key:
            old_scalar = new_scalar = old_scalar if old.is_float else new_scalar
        # Nothing further on is compared, even where one run's values have moved.
        count = sum(
            -(-output.end // COMPONENTS[scalar].dtype.itemsize)
            for output, scalar in ((old, old_scalar), (new, new_scalar))
        )
        return (
            self.old.values_of(old.port, old_scalar, count),
            self.new.values_of(new.port, new_scalar, count),
        )

    def compared(self, old: StepOutput, new: StepOutput) -> OutputPair:
        """Judges any two outputs, without making them counterparts."""
        return self._judged(self._measured(old, new, 0), self._drift.get(new, 0))

    def _measured(self, old: StepOutput, new: StepOutput, enough: float) -> OutputPair:
        error = None
        if (old.first, old.count) == (new.first, new.count):
            if old.digest == new.digest:
                return OutputPair(old, new, 0.0, "same", enough)
            if old.is_dense and new.is_dense and old.is_float and new.is_float:
                error = ordinary_error(*self._extents_of(old, new))
                if error is not None and error <= enough:
                    return OutputPair(old, new, error, "same", enough)
        return OutputPair(old, new, *closest(*self.values_of(old, new), enough, error), enough)

    def _extents_of(self, old: StepOutput, new: StepOutput) -> tuple[Array, Array]:
        """Unpacking and hashing take most of the time, so the two are read side by side."""
        with ThreadPoolExecutor(1) as reader:
            theirs = reader.submit(self.old.extent_of, old)
            ours = self.new.extent_of(new)
        return theirs.result(), ours

    # By value.

    def _pair_by_value(self) -> None:
        outputs = self.old.outputs
        if not outputs:
            return
        by_digest = defaultdict(list)
        for output in outputs:
            by_digest[output.digest].append(output.index)
        heads = np.array([output.head for output in outputs])
        quantiles = np.array([output.quantiles for output in outputs])
        counts = np.array([output.count for output in outputs])
        ranked, expected = [], 0
        for new in self.new.outputs:
            if not new.count:
                continue
            equal = by_digest.get(new.digest, [])
            at = bisect_left(equal, expected)
            indices = equal[max(0, at - 3) : at + 4]
            if not any(outputs[index].step.name == new.step.name for index in indices):
                indices += _similar(new, expected, heads, quantiles, counts)
            found = (self._measured(outputs[i], new, SIMILAR) for i in dict.fromkeys(indices))
            own = [(_rank(pair, expected), pair) for pair in found if not pair.is_wrong]
            if own:
                expected = min(own, key=lambda each: each[0])[1].old.index + 1
            ranked += own
        for _, pair in sorted(ranked, key=lambda each: each[0]):
            if pair.old not in self._pairs and pair.new not in self._pairs:
                self.keep(pair)

    # By the graph.

    def _settle(self, new: StepOutput, expected: int) -> OutputPair | None:
        """Keeps the output's pair if its values agree, and otherwise pairs it by the graph."""
        inherited = max((self._drift.get(each, 0) for each in new.step.producers), default=0)
        if pair := self.pair_of(new):
            self.dissolve(pair)
            expected = pair.old.index
            pair = self._judged(pair, inherited)
        if not pair or pair.is_wrong or (pair.placement != "same" and not pair.has_one_name):
            by_graph = self._counterpart(new, expected, inherited)
            if not pair or pair.is_wrong or (by_graph and by_graph.has_one_name):
                pair = by_graph
        if pair and pair.is_wrong and _may_differ_anyhow(pair):
            if not new.is_structure:
                self.flipped.add(new)
            pair = None
        if not pair:
            self._drift[new] = inherited
            return None
        self.keep(pair)
        self._drift[new] = pair.inherited if pair.is_wrong else max(pair.error, DECAY * inherited)
        self._largest_drift = max(self._largest_drift, self._drift[new])
        return pair

    def _judged(self, pair: OutputPair, inherited: float) -> OutputPair:
        old, new = pair.old, pair.new
        if not pair.error:
            pair.allowed, pair.inherited = _rounding(old, new, set()), inherited
            return pair
        # The host may have computed an upload from earlier results, and passed their error on.
        theirs, ours = (uploads_among(self.sources(each.step)) for each in (old, new))
        if {size for *_, size in theirs - ours} & {size for *_, size in ours - theirs}:
            inherited = max(inherited, self._largest_drift)
        between = self.unpaired_ancestors(old.step) | self.unpaired_ancestors(new.step)
        allowed = max(_rounding(old, new, between), GROWTH * inherited)
        if pair.error > allowed:  # Whether the values are only rearranged depends on the allowance.
            pair = self._measured(old, new, allowed)
        pair.allowed, pair.inherited = allowed, inherited
        return pair

    def _counterpart(self, new: StepOutput, expected: int, inherited: float) -> OutputPair | None:
        scored = []
        for old in self.old.outputs[max(0, expected - GRAPH_WINDOW) : expected + GRAPH_WINDOW]:
            if self._is_free(old, new) and (score := likeness(self, old, new, expected)):
                scored.append((score, old))
        best: tuple[float, OutputPair] | None = None
        for score, old in sorted(scored, key=lambda each: -each[0])[:3]:
            if best and best[0] > score + VALUE_WEIGHT:
                break
            if leads_to_counterpart(self, old, new, expected):
                continue
            pair = self._judged(self._measured(old, new, 0), inherited)
            total = score + VALUE_WEIGHT * max(0, 1 - pair.error)
            if not best or total > best[0]:
                best = total, pair
        if best and (loose := self._pairs.get(best[1].old)):
            self.dissolve(loose)
        return best[1] if best else None

    def _is_free(self, old: StepOutput, new: StepOutput) -> bool:
        """A later output's claim by value gives way only if it is loose, and of another shader."""
        if not (pair := self._pairs.get(old)):
            return True
        is_loose = pair.error > NARROW_PRECISION or pair.placement == "permuted"
        return pair.new.index > new.index and is_loose and not pair.has_one_name


def _may_differ_anyhow(pair: OutputPair) -> bool:
    """Integers are only equal or not, so that sometimes only their consumers can judge them.

    Rounding in their inputs may change them, and two shaders may quantize a block differently.
    """
    if pair.old.is_float or pair.new.is_float:
        return False
    return pair.inherited > 0 or (pair.new.is_structure and not pair.has_one_name)


def _similar(
    new: StepOutput, expected: int, heads: Array, quantiles: Array, counts: Array
) -> list[int]:
    """The old outputs whose sketches are nearest to this one's."""
    first = max(0, expected - VALUE_WINDOW)
    window = slice(first, expected + VALUE_WINDOW)
    is_sized = (counts[window] <= 2 * new.count) & (new.count <= 2 * counts[window])
    nearness = 1e-9 * np.abs(np.arange(is_sized.size) + first - expected)
    found: list[int] = []
    for sketches, own, limit, most in (
        (heads, new.head, 0.25, 4),
        (quantiles, new.quantiles, 0.01, 2),
    ):
        distances = np.linalg.norm(sketches[window] - own, axis=1) / (np.linalg.norm(own) or 1)
        distances = np.where(is_sized, distances + nearness, np.inf)
        nearest = np.argsort(distances)[:most]
        if not found:
            found = (first + nearest[distances[nearest] < limit]).tolist()
    return found


def _rank(pair: OutputPair, expected: int) -> tuple[bool, float, bool, int]:
    """Lower is better. A copy has nearly its source's values, so names and order break ties."""
    error = pair.error * (1 if pair.has_one_name else 2)
    distance = abs(pair.old.index - expected)
    return pair.placement == "permuted", error, not pair.has_one_name, distance


def _rounding(old: StepOutput, new: StepOutput, between: set[StepOutput]) -> float:
    """The error that the two may add themselves, with the unpaired steps that lead to them."""
    if not (old.is_float or new.is_float):
        return 0
    assert old.step.record and new.step.record
    floats = (COMPONENTS[each.scalar] for each in (old, new) if each.is_float)
    stored = max(float(component.limits.eps) for component in floats)
    is_one_device = old.step.record.device == new.step.record.device
    if has_same_shader(old.step, new.step) and is_one_device and not between:
        return max(stored, SAME_SHADER)
    steps = [old.step, new.step, *(output.step for output in between)]
    is_narrow = stored > SAME_SHADER or any(step.shader.has_narrow_types for step in steps)
    return max(stored, NARROW_PRECISION if is_narrow else FULL_PRECISION)
