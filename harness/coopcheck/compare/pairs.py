"""The outputs of two runs that are paired so far, and the graph around those that are not."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from coopcheck.compare.steps import Output, Step
from coopcheck.compare.values import Placement

MAX_DEPTH = 4  # of steps without a counterpart that are looked through
MAX_BREADTH = 8

Upload = tuple[str, int, int]  # the contents of a port that no dispatch produced
Source = Output | Upload  # An output that has a counterpart is named by the old run's.


@dataclass(eq=False)
class Pair:
    old: Output
    new: Output
    error: float
    placement: Placement
    allowed: float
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


class Pairing:
    """An output has at most one counterpart."""

    def __init__(self) -> None:
        self._pairs: dict[Output, Pair] = {}  # by both of its outputs

    def pair_of(self, output: Output) -> Pair | None:
        return self._pairs.get(output)

    def keep(self, pair: Pair) -> None:
        self._pairs[pair.old] = self._pairs[pair.new] = pair

    def dissolve(self, pair: Pair) -> None:
        del self._pairs[pair.old], self._pairs[pair.new]

    def unpaired_ancestors(self, step: Step, depth: int = MAX_DEPTH) -> set[Output]:
        """What lies between a step and the nearest outputs that have counterparts."""
        found: set[Output] = set()
        steps = {step}
        for _ in range(depth):
            more = {o for each in steps for o in each.producers if o not in self._pairs} - found
            found |= more
            steps = {output.step for output in more}
        return found

    def sources(self, step: Step) -> set[Source]:
        """What a step is computed from, in terms that are the same for both runs."""
        found: set[Source] = set()
        for each in {step, *(output.step for output in self.unpaired_ancestors(step))}:
            for port in each.inputs:
                found.update(self._pairs[o].old for o in port.producers if o in self._pairs)
                if not port.producers:
                    found.add(port.contents)
        return found

    def unpaired_descendants(
        self, output: Output, stops: Set[str] = frozenset()
    ) -> Iterator[Output]:
        """The search does not enter shaders whose names are among `stops`."""
        outputs = [output]
        for _ in range(MAX_DEPTH):
            steps = (step for each in outputs for step in each.consumers[:MAX_BREADTH])
            later = dict.fromkeys(
                o for step in steps if step.name not in stops for o in step.outputs
            )
            outputs = [each for each in later if each not in self._pairs][:MAX_BREADTH]
            yield from outputs


def uploads_among(sources: set[Source]) -> set[Upload]:
    return {source for source in sources if not isinstance(source, Output)}
