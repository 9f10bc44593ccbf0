"""The outputs of two runs that are paired so far, and the graph around those that are not."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from coopcheck.capture.records import Contents
from coopcheck.compare.steps import RunStep, StepOutput
from coopcheck.compare.values import Rearrangement

MAX_DEPTH = 4  # of steps without a counterpart that are looked through
MAX_BREADTH = 8

Upload = tuple[Contents, int, int]  # the contents of a port that no dispatch produced
Provenance = StepOutput | Upload  # An output that has a counterpart is named by the old run's.


@dataclass(eq=False)
class OutputPair:
    old: StepOutput
    new: StepOutput
    error: float
    placement: Rearrangement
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
        self._pairs: dict[StepOutput, OutputPair] = {}  # by both of its outputs

    def pair_of(self, output: StepOutput) -> OutputPair | None:
        return self._pairs.get(output)

    def keep(self, pair: OutputPair) -> None:
        self._pairs[pair.old] = self._pairs[pair.new] = pair

    def dissolve(self, pair: OutputPair) -> None:
        del self._pairs[pair.old], self._pairs[pair.new]

    def unpaired_ancestors(self, step: RunStep, depth: int = MAX_DEPTH) -> set[StepOutput]:
        """What lies between a step and the nearest outputs that have counterparts."""
        found: set[StepOutput] = set()
        steps = {step}
        for _ in range(depth):
            more = {o for each in steps for o in each.producers if o not in self._pairs} - found
            found |= more
            steps = {output.step for output in more}
        return found

    def sources(self, step: RunStep) -> set[Provenance]:
        """What a step is computed from, in terms that are the same for both runs."""
        found: set[Provenance] = set()
        for each in {step, *(output.step for output in self.unpaired_ancestors(step))}:
            for port in each.inputs:
                found.update(self._pairs[o].old for o in port.producers if o in self._pairs)
                if not port.producers:
                    found.add(port.contents)
        return found

    def unpaired_descendants(
        self, output: StepOutput, stops: Set[str] = frozenset()
    ) -> Iterator[StepOutput]:
        """The search does not enter shaders whose names are among `stops`."""
        outputs = [output]
        for _ in range(MAX_DEPTH):
            steps = (step for each in outputs for step in each.consumers[:MAX_BREADTH])
            later = dict.fromkeys(
                o for step in steps if step.name not in stops for o in step.outputs
            )
            outputs = [each for each in later if each not in self._pairs][:MAX_BREADTH]
            yield from outputs


def uploads_among(sources: set[Provenance]) -> set[Upload]:
    return {source for source in sources if not isinstance(source, StepOutput)}
