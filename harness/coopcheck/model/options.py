"""How closely a run looks at the user's shaders."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

from coopcheck.base.errors import ParameterError
from coopcheck.model.rules import RULES

# Whoever ignores a kind of race also means the races of that kind whose stores are all alike.
_IMPLIED = {"buffer-race": "equal-value-race", "shared-race": "equal-value-race"}


class CheckOptions(Struct, frozen=True, kw_only=True):
    subgroup_sizes: tuple[int, ...] = ()  # to interpret at; by default the device's, and a few more
    all_workgroups: bool = True  # otherwise only a sample of a large dispatch is interpreted
    share: tuple[int, int] = (0, 1)  # interpret only the first number's part of so many equal ones
    ignore: tuple[str, ...] = ()  # each is RULE or RULE:PATTERN
    run_invalid: bool = False  # probe a layout whose use would be undefined; this reads no memory
    logs_accesses: bool = False  # the interpreter reports the bytes that it read and wrote
    localise: bool = True  # after a driver's fault, look for the instruction
    replay: bool = True  # give a captured dispatch to the device, even if its recording is right


def parse_ignore(text: str) -> str:
    """Checks one RULE or RULE:PATTERN, and returns it in lower case."""
    rule = text.lower().partition(":")[0]
    if rule not in RULES:
        raise ParameterError("ignore", f"{rule!r} is not a rule; choose from {', '.join(RULES)}")
    return text.lower()


def ignored_rules(ignore: Iterable[str], shader_names: Iterable[str]) -> tuple[str, ...]:
    """The rules to ignore in a shader. A pattern matches any part of a name, as -k does."""
    names = [name.lower() for name in shader_names]
    rules = []
    for rule, _, pattern in (text.partition(":") for text in ignore):
        if not pattern or any(fnmatchcase(name, f"*{pattern}*") for name in names):
            rules += [rule, _IMPLIED.get(rule, rule)]
    return tuple(dict.fromkeys(rules))
