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
from collections.abc import Hashable, Iterator, Set
from dataclasses import dataclass

import numpy as np

from coopcheck.base.components import COMPONENTS, Array
from coopcheck.compare.steps import CapturedRun, Output, Step
from coopcheck.compare.values import Placement, Values, closest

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
MAX_DEPTH = 4  # of steps without a counterpart that are looked through


@dataclass(eq=False)
class Pair:
    old: Output
    new: Output
    error: float
    placement: Placement
    allowed: float = SIMILAR
    inherited: float = 0  # the error of what it was computed from

    @property
    def is_wrong(self) -> bool:
        return self.error > self.allowed

    @property
    def agrees(self) -> bool:
        return not self.is_wrong and self.placement == "same"

    @property
    def has_one_name(self) -> bool:
        return self.old.step.name == self.new.step.name


def has_same_shader(old: Step, new: Step) -> bool:
    assert old.record and new.record
    return (old.record.spirv, old.record.pipeline) == (new.record.spirv, new.record.pipeline)


class Matching:
    def __init__(self, old: CapturedRun, new: CapturedRun) -> None:
        self.old, self.new = old, new
        self._pairs: dict[Output, Pair] = {}  # by both of its outputs
        self._drift: dict[Output, float] = {}  # of the new run's outputs
        self._largest_drift = 0.0
        # Integers that differ, and that rounding in their inputs may have decided.
        self.flipped: set[Output] = set()
        self._pair_by_value()
        expected = 0
        for output in new.outputs:
            if pair := self._settle(output, expected):
                expected = pair.old.index + 1

    @property
    def pairs(self) -> list[Pair]:
        """In the order of the new run."""
        return [self._pairs[output] for output in self.new.outputs if output in self._pairs]

    def pair_of(self, output: Output) -> Pair | None:
        return self._pairs.get(output)

    def values_of(self, old: Output, new: Output) -> tuple[Values, Values]:
        # The type of a binding in which nothing changed could not be guessed from its values.
        old_scalar = old.scalar if old.count else new.scalar
        new_scalar = new.scalar if new.count else old.scalar
        if has_same_shader(old.step, new.step) and old.port.key == new.port.key:
            old_scalar = new_scalar = old_scalar if old.is_float else new_scalar
        return self.old.values_of(old.port, old_scalar), self.new.values_of(new.port, new_scalar)

    def unpaired_ancestors(self, step: Step, depth: int = MAX_DEPTH) -> set[Output]:
        """What lies between a step and the nearest outputs that have counterparts."""
        found: set[Output] = set()
        steps = {step}
        for _ in range(depth):
            more = {o for each in steps for o in each.producers if o not in self._pairs} - found
            found |= more
            steps = {output.step for output in more}
        return found

    def sources(self, step: Step) -> set[Hashable]:
        """What a step is computed from, in terms that are the same for both runs."""
        found: set[Hashable] = set()
        for each in {step, *(output.step for output in self.unpaired_ancestors(step))}:
            for port in each.inputs:
                found.update(self._pairs[o].old for o in port.producers if o in self._pairs)
                if not port.producers:
                    found.add(port.contents)
        return found

    def compared(self, old: Output, new: Output) -> Pair:
        """Judges any two outputs, without making them counterparts."""
        return self._judged(self._measured(old, new, 0), self._drift.get(new, 0))

    def _measured(self, old: Output, new: Output, enough: float) -> Pair:
        if old.digest == new.digest and _first_byte(old) == _first_byte(new):
            return Pair(old, new, 0.0, "same", enough)
        return Pair(old, new, *closest(*self.values_of(old, new), enough), enough)

    def _keep(self, pair: Pair) -> None:
        self._pairs[pair.old] = self._pairs[pair.new] = pair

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
                self._keep(pair)

    # By the graph.

    def _settle(self, new: Output, expected: int) -> Pair | None:
        """Keeps the output's pair if its values agree, and otherwise pairs it by the graph."""
        inherited = max((self._drift.get(each, 0) for each in new.step.producers), default=0)
        if pair := self._pairs.pop(new, None):
            del self._pairs[pair.old]
            expected = pair.old.index
            pair = self._judged(pair, inherited)
        if not pair or pair.is_wrong or (pair.placement != "same" and not pair.has_one_name):
            by_graph = self._counterpart(new, expected, inherited)
            if not pair or pair.is_wrong or (by_graph and by_graph.has_one_name):
                pair = by_graph
        if pair and pair.is_wrong and not (new.is_float or pair.old.is_float):
            is_exact = not pair.inherited and has_same_shader(pair.old.step, new.step)
            if pair.inherited or (new.is_structure and not is_exact and not pair.has_one_name):
                if not new.is_structure:
                    self.flipped.add(new)
                pair = None
        if not pair:
            self._drift[new] = inherited
            return None
        self._keep(pair)
        self._drift[new] = pair.inherited if pair.is_wrong else max(pair.error, DECAY * inherited)
        self._largest_drift = max(self._largest_drift, self._drift[new])
        return pair

    def _judged(self, pair: Pair, inherited: float) -> Pair:
        old, new = pair.old, pair.new
        if not pair.error:
            pair.allowed, pair.inherited = _rounding(old, new, set()), inherited
            return pair
        # The host may have computed an upload from earlier results, and passed their error on.
        if _uploads(self.sources(old.step)) != _uploads(self.sources(new.step)):
            inherited = max(inherited, self._largest_drift)
        between = self.unpaired_ancestors(old.step) | self.unpaired_ancestors(new.step)
        allowed = max(_rounding(old, new, between), GROWTH * inherited)
        if pair.error > allowed:  # Whether the values are only rearranged depends on the allowance.
            pair = self._measured(old, new, allowed)
        pair.allowed, pair.inherited = allowed, inherited
        return pair

    def _counterpart(self, new: Output, expected: int, inherited: float) -> Pair | None:
        sources = self.sources(new.step)
        scored = []
        for old in self.old.outputs[max(0, expected - GRAPH_WINDOW) : expected + GRAPH_WINDOW]:
            if self._is_free(old, new) and (score := self._likeness(old, new, sources, expected)):
                scored.append((score, old))
        best: tuple[float, Pair] | None = None
        for score, old in sorted(scored, key=lambda each: -each[0])[:3]:
            if best and best[0] > score + VALUE_WEIGHT:
                break
            if self._leads_to_counterpart(new, old, score, expected):
                continue
            pair = self._judged(self._measured(old, new, 0), inherited)
            total = score + VALUE_WEIGHT * max(0, 1 - pair.error)
            if not best or total > best[0]:
                best = total, pair
        if best and (loose := self._pairs.get(best[1].old)):
            del self._pairs[loose.old], self._pairs[loose.new]
        return best[1] if best else None

    def _leads_to_counterpart(self, new: Output, old: Output, score: float, expected: int) -> bool:
        """Whether `new` only leads to the counterpart of `old`, which fuses several steps."""
        if old.step.name == new.step.name:
            return False
        ours, theirs = (list(self._unpaired_descendants(each)) for each in (new, old))
        namesakes = (each for each in ours if each.step.name == old.step.name)
        if any(self._likeness(old, o, self.sources(o.step), expected) > score for o in namesakes):
            return True
        # A descendant whose shader also follows in the other run belongs to that one.
        common = {o.step.name for o in ours} & {o.step.name for o in theirs}
        ours, theirs = (list(self._unpaired_descendants(each, common)) for each in (new, old))
        # Where both runs go on without counterparts, their first steps are the best guess.
        needed = score + 0.05 if theirs else score
        return any(self._likeness(old, o, self.sources(o.step), expected) >= needed for o in ours)

    def _is_free(self, old: Output, new: Output) -> bool:
        """A later output's claim by value gives way only if it is loose, and of another shader."""
        if not (pair := self._pairs.get(old)):
            return True
        is_loose = pair.error > NARROW_PRECISION or pair.placement == "permuted"
        return pair.new.index > new.index and is_loose and not pair.has_one_name

    def _likeness(self, old: Output, new: Output, sources: set[Hashable], expected: int) -> float:
        """How well the graph says that the two are counterparts, or 0 if they cannot be."""
        has_one_name = old.step.name == new.step.name
        has_one_key = old.port.key == new.port.key
        has_one_size = old.capacity == new.capacity or abs(old.count - new.count) <= old.count // 50
        if has_one_name:
            if not has_one_key:
                return 0
        elif not (old.count and new.count and old.is_float == new.is_float):
            return 0
        theirs = self.sources(old.step)
        shared = len(sources & theirs) / max(1, len(sources | theirs))
        if (sources | theirs) - _uploads(sources | theirs) and not sources & theirs - _uploads(
            theirs
        ):
            shared = 0  # Positions and masks go to every layer of a model, and single out none.
        distance = abs(old.index - expected)
        if has_one_name:
            if not shared and distance > 2:
                return 0
            # In a chain of one shader's dispatches, none is skipped.
            skips = [
                sum(each.step.name == old.step.name for each in self.unpaired_ancestors(step))
                for step in (old.step, new.step)
            ]
            return (
                shared + 0.6 * (skips[0] <= skips[1]) + 0.3 * has_one_size + 0.3 - 0.004 * distance
            )
        is_next = distance == 0 and has_one_size and not sources - theirs - _uploads(sources)
        if shared < (0.3 if has_one_size else 1) and not is_next:
            return 0
        depth = len(self.unpaired_ancestors(old.step))
        return shared + 0.3 * has_one_size + 0.1 - 0.01 * depth - 1e-4 * distance

    def _unpaired_descendants(
        self, output: Output, stops: Set[str] = frozenset()
    ) -> Iterator[Output]:
        """The search does not enter shaders whose names are among `stops`."""
        outputs = [output]
        for _ in range(MAX_DEPTH):
            steps = (step for each in outputs for step in each.consumers[:8])
            later = dict.fromkeys(
                o for step in steps if step.name not in stops for o in step.outputs
            )
            outputs = [each for each in later if each not in self._pairs][:8]
            yield from outputs


def _uploads(sources: set[Hashable]) -> set[Hashable]:
    return {source for source in sources if not isinstance(source, Output)}


def _first_byte(output: Output) -> int:
    return int(output.written.starts[0]) - output.port.offset if output.count else 0


def _similar(
    new: Output, expected: int, heads: Array, quantiles: Array, counts: Array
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


def _rank(pair: Pair, expected: int) -> tuple[bool, float, bool, int]:
    """Lower is better. A copy has nearly its source's values, so names and order break ties."""
    error = pair.error * (1 if pair.has_one_name else 2)
    distance = abs(pair.old.index - expected)
    return pair.placement == "permuted", error, not pair.has_one_name, distance


def _rounding(old: Output, new: Output, between: set[Output]) -> float:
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
