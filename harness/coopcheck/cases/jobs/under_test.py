"""The shader that a case is about."""

from collections.abc import Mapping

from msgspec.structs import replace

from coopcheck.model.jobs import Shader


def under_test(
    own: str | None, ours: str, defines: Mapping[str, object], **includes: str
) -> Shader:
    """The case's own if it has one."""
    return replace(Shader.of(own or ours, defines, **includes), authored=bool(own))
