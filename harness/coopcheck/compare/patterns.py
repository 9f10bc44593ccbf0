"""Describes which elements of an output are wrong, and how."""

from collections.abc import Iterator

import numpy as np

from coopcheck.base.components import Array
from coopcheck.compare.values import Alignment, Rearrangement, Values


def described(
    alignment: Alignment, is_wrong: Array, new: Values, placement: Rearrangement
) -> Iterator[str]:
    """Whole sentences. At least one element is wrong."""
    indices = alignment.indices[is_wrong]
    yield _where(indices, alignment.indices)
    old_values, new_values = alignment.old[is_wrong], alignment.new[is_wrong]
    if not np.isin(indices, new.changed).any():
        yield "The new run left all of them as they were before the dispatch."
    elif placement != "same":
        yield "The values are right, but they lie in other places."
    elif not np.isfinite(new_values).any():
        yield "All of them are NaN or infinite."
    elif not new_values.any():
        yield "All of them are zero."
    elif indices.size > 2 and np.isfinite(old_values).all() and np.isfinite(new_values).all():
        yield from _how(old_values, new_values)


def _where(wrong: Array, compared: Array) -> str:
    first, last = int(wrong[0]), int(wrong[-1])
    if wrong.size == 1:
        return f"Only element {first:,} is wrong."
    if wrong.size == compared.size:
        return "Every element is wrong."
    if last - first + 1 == wrong.size:
        edge = {int(compared[0]): ", the first ones"}.get(first, "")
        edge = {int(compared[-1]): ", the last ones"}.get(last, edge)
        return f"Elements {first:,} to {last:,} are wrong{edge}."
    starts = wrong[np.append(True, np.diff(wrong) > 1)]
    length, periods = wrong.size // starts.size, np.diff(starts)
    if starts.size > 2 and (periods == periods[0]).all() and length * starts.size == wrong.size:
        return f"Of every {periods[0]:,} elements {length:,} are wrong, from element {first:,} on."
    return f"The wrong elements are scattered from {first:,} to {last:,}."


def _how(old: Array, new: Array) -> Iterator[str]:
    with np.errstate(all="ignore"):
        change = np.linalg.norm(new - old)
        ratio, offset = float(new @ old / (old @ old)), float(np.mean(new - old))
        if np.linalg.norm(new - ratio * old) < 0.05 * change:
            yield f"Each is {ratio:.4g} times its old value."
        elif np.linalg.norm(new - old - offset) < 0.05 * change:
            yield f"Each is off by {offset:+.4g}."
