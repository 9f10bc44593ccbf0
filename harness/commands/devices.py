"""coopcheck devices"""

from rich.text import Text

from harness.commands import notify
from harness.engines.vulkan.survey import find_targets
from harness.reports import device_view
from harness.reports.terminal import show


def devices(*, offline: bool) -> int:
    for index, target in enumerate(find_targets(notify, offline=offline)):
        info = target.setup.info
        default = " (default)" if index == 0 and info.usable else ""
        show([Text(f"{index}: {device_view.title(info)}{default}", "bold")])
        show([*device_view.details(info), ""])
    return 0
