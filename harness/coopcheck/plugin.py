"""For pytest: case files as tests, and the fixture `check_shader`. The rest loads only then."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from coopcheck.api import Checked

_HAS_A_KIND = re.compile(rb"""^(\xef\xbb\xbf)?\s*["']?kind["']?\s*=""", re.I | re.MULTILINE)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("coopcheck")
    group.addoption("--coopcheck", action="store_true", help="Collect case files as tests.")
    group.addoption(
        "--coopcheck-device", metavar="NAME_OR_INDEX", help="As coopcheck's --device takes it."
    )
    parser.addini("coopcheck_files", "Patterns of case files to collect as tests.", type="args")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".toml":
        return None
    is_listed = any(map(file_path.match, parent.config.getini("coopcheck_files")))
    is_asked = parent.config.getoption("coopcheck") and _HAS_A_KIND.search(file_path.read_bytes())
    if not (is_listed or is_asked):
        return None
    from coopcheck.api.collected import CollectedFile

    return CollectedFile.from_parent(parent, path=file_path)


@pytest.fixture
def check_shader(request: pytest.FixtureRequest) -> Callable[..., "Checked"]:
    """coopcheck.check, which here fails the test with its report, or skips it if nothing ran."""
    from coopcheck.api import check
    from coopcheck.api.collected import require_as_expected, skipping_without_device

    def checked(shader: Any, **settings: Any) -> "Checked":
        __tracebackhide__ = True
        device = request.config.getoption("coopcheck_device")
        with skipping_without_device(device):
            result = check(shader, **{"device": device} | settings)
        require_as_expected(result)
        return result

    return checked
