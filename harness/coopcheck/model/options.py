"""How closely a run looks at the user's shaders."""

from msgspec import Struct


class CheckOptions(Struct, frozen=True, kw_only=True):
    subgroup_sizes: tuple[int, ...] = ()  # to interpret at; by default the device's, and a few more
    all_workgroups: bool = False  # in place of a sample of a large dispatch
    ignore: tuple[str, ...] = ()  # rules that become notes
    localise: bool = True  # after a driver's fault, look for the instruction
    replay: bool = True  # give a captured dispatch to the device, even if its recording is right
