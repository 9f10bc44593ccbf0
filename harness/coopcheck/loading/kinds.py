"""Which kind of case a table of keys describes."""

from collections.abc import Mapping

from coopcheck.cases.kinds import KINDS
from coopcheck.model.kind import Kind


def kinds_for(keys: Mapping[str, object]) -> Mapping[str, type[Kind]]:
    """With a `callback`, a `decode` case checks the user's function and not one of ours."""
    if "callback" not in keys:
        return KINDS
    from coopcheck.decode.keys import CallbackKeys  # most runs do without all that it loads

    return {**KINDS, CallbackKeys.kind: CallbackKeys}
