"""How well the data-flow graph says that two outputs are counterparts, whatever their values.

The main evidence is the share of their sources that they have in common, from 0 to 1. One shader
name and one size add to it, and anything that has to be skipped takes a little away.
"""

from coopcheck.compare.pairs import MAX_DEPTH, Pairing, uploads_among
from coopcheck.compare.steps import StepOutput

SAME_NAME = 0.9
SAME_SIZE = 0.3
OTHER_NAME = 0.1
SKIPS_A_NAMESAKE = 0.6  # In a chain of one shader's dispatches, each has its own counterpart.
NEAR = 2  # outputs from where the counterpart is expected


def likeness(pairing: Pairing, old: StepOutput, new: StepOutput, expected: int) -> float:
    """0 if they cannot be counterparts. `expected` is the index that the old one should have."""
    has_one_name = old.step.name == new.step.name
    if has_one_name and old.port.key != new.port.key:
        return 0
    if not has_one_name and not (old.count and new.count and old.is_float == new.is_float):
        return 0
    has_one_size = old.capacity == new.capacity or abs(old.count - new.count) <= old.count // 50
    shared, distance = _shared_sources(pairing, old, new), abs(old.index - expected)
    score = shared + (SAME_SIZE if has_one_size else 0)
    if has_one_name:
        if not shared and distance > NEAR:
            return 0
        # One shader may also take over the next step, as a product does the addition of a bias.
        descendants = pairing.unpaired_descendants(old) if 0 < shared < 1 else ()
        if any(_shared_sources(pairing, each, new) == 1 for each in descendants):
            return score
        if _skipped_namesakes(pairing, old) > _skipped_namesakes(pairing, new):
            score -= SKIPS_A_NAMESAKE
        return score + SAME_NAME - 0.004 * distance
    # Two different shaders need a third of their sources in common, or all if their sizes differ.
    if shared < (0.3 if has_one_size else 1):
        further = pairing.sources(new.step) - pairing.sources(old.step)
        if distance or not has_one_size or further != uploads_among(further):
            return 0
    return score + OTHER_NAME - 0.01 * len(pairing.unpaired_ancestors(old.step)) - 1e-4 * distance


def leads_to_counterpart(pairing: Pairing, old: StepOutput, new: StepOutput, expected: int) -> bool:
    """Whether `new` only leads to the counterpart of `old`, which fuses several steps."""
    if old.step.name == new.step.name:
        return False
    score = likeness(pairing, old, new, expected)
    ours, theirs = (list(pairing.unpaired_descendants(each)) for each in (new, old))
    namesakes = (each for each in ours if each.step.name == old.step.name)
    if any(likeness(pairing, old, each, expected) > score for each in namesakes):
        return True
    # A descendant whose shader also follows in the other run belongs to that one.
    common = {each.step.name for each in ours} & {each.step.name for each in theirs}
    ours, theirs = (list(pairing.unpaired_descendants(each, common)) for each in (new, old))
    # Where both runs go on without counterparts, their first steps are the best guess.
    needed = score + 0.05 if theirs else score
    return any(likeness(pairing, old, each, expected) >= needed for each in ours)


def _shared_sources(pairing: Pairing, old: StepOutput, new: StepOutput) -> float:
    theirs, ours = pairing.sources(old.step), pairing.sources(new.step)
    both, either = ours & theirs, ours | theirs
    # Positions and masks go to every layer of a model, and single out none.
    if both == uploads_among(both) and either != uploads_among(either):
        return 0
    share = len(both) / max(1, len(either))
    # An output far ahead of what has been paired may share a source by chance.
    skipped = pairing.unpaired_ancestors(old.step)
    is_far = skipped != pairing.unpaired_ancestors(old.step, MAX_DEPTH + 1)
    return 0 if is_far or (skipped and share < 0.5) else share


def _skipped_namesakes(pairing: Pairing, output: StepOutput) -> int:
    ancestors = pairing.unpaired_ancestors(output.step)
    return sum(each.step.name == output.step.name for each in ancestors)
