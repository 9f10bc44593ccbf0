"""Refuses a case that is too large for the device, before its data is drawn."""

from harness.engines.engine import RefusalError
from harness.model.capabilities import DeviceInfo
from harness.model.limits import oversized


def require_room(device: DeviceInfo, *buffer_bytes: int) -> None:
    if reason := oversized(max(buffer_bytes), device):
        raise RefusalError(reason)
