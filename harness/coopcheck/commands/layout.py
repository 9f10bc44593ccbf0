"""`coopcheck layout` shows the addresses that a tensor layout gives, from the numpy model."""

from typing import Any

import msgspec

from coopcheck.base.errors import BadInputError
from coopcheck.commands import notify
from coopcheck.numerics.addressing import rules
from coopcheck.numerics.addressing.access import Access
from coopcheck.numerics.addressing.model import trace
from coopcheck.reports import layout_view
from coopcheck.reports.terminal import show


def layout(access: Access, at: tuple[int, int] | None, as_json: bool) -> int:
    if at and not (at[0] < access.matrix[0] and at[1] < access.matrix[1]):
        raise BadInputError(
            f"--at: {at} is outside the {access.matrix[0]}x{access.matrix[1]} matrix"
        )
    lists: dict[str, Any] = {}
    if not (broken := rules.broken_setter_rule(access)):
        traced = trace([access])
        broken = rules.broken_element_rule([access], traced)
        if as_json:
            lists = layout_view.as_lists(traced)
        elif at:
            show(layout_view.steps(access, traced, *at))
        else:
            show(layout_view.picture(access, traced))
    if as_json:
        print(msgspec.json.encode({**lists, "invalid": broken}).decode())
    if broken:
        tell = notify if as_json else print  # standard output must stay JSON
        tell(f"invalid: {broken}")
    return 1 if broken else 0
