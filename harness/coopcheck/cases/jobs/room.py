"""Refuses a case that is too large for the device, before its data is drawn."""

from coopcheck.engines.engine import RefusalError
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.limits import oversized


def require_room(device: DeviceInfo, *buffer_bytes: int) -> None:
    if reason := oversized(max(buffer_bytes), device):
        raise RefusalError(reason)
