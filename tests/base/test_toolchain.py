"""First use on a machine that has nothing, with a stand-in for the conda client."""

import re
import sys
from pathlib import Path

import pytest

from coopcheck.base.errors import NothingTestedError
from coopcheck.base.toolchain import cache, conda, locations
from coopcheck.engines.vulkan.survey import find_targets
from tests.support import ROOT

REAL_PREFIX = Path(sys.prefix)


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    for name in ("VULKAN_SDK", "CONDA_PREFIX", "VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COOPCHECK_CACHE", str(tmp_path / "my cache"))
    everywhere = locations.compilers
    monkeypatch.setattr(locations, "compilers", lambda: [p for p in everywhere() if "/" in p])

    def use_client(script):
        client = tmp_path / "client"
        client.write_text(f"#!/bin/sh\n{script}\n")
        client.chmod(0o755)
        monkeypatch.setattr(conda, "find_client", lambda: str(client) if script else None)

    # $5 is the prefix.
    use_client(f'mkdir "$5" && ln -s "{REAL_PREFIX}/lib" "{REAL_PREFIX}/share" "$5"')
    return use_client


def test_first_use_installs_and_says_so_once(bare_machine):
    said = []
    for _ in range(2):
        assert find_targets(said.append)[0].setup.compiler.startswith(str(cache.prefix()))
    assert len(said) == 1
    assert f"Installing from conda-forge into {cache.prefix()}" in said[0]


def test_offline_installs_nothing(bare_machine):
    with pytest.raises(NothingTestedError, match=r"a shader compiler.*run without --offline"):
        find_targets(print, offline=True)
    assert not cache.prefix().exists()


def test_without_a_client_one_message_says_what_to_install(bare_machine):
    bare_machine("")
    with pytest.raises(NothingTestedError, match=r"micromamba, mamba or conda.*Vulkan SDK"):
        find_targets(print)


def test_a_failed_install_is_explained_and_tried_again(bare_machine):
    bare_machine('mkdir "$5"; echo "no route" >&2; exit 1')
    said = []
    with pytest.raises(NothingTestedError, match="retry"):
        find_targets(said.append)
    assert "no route" in said[-1]
    assert not cache.is_installed()


def test_an_unusable_compiler_does_not_get_in_the_way(bare_machine, monkeypatch, tmp_path):
    (tmp_path / "sdk" / "lib").mkdir(parents=True)
    (tmp_path / "sdk" / "lib" / "libshaderc_shared.so").write_text("not a library")
    monkeypatch.setenv("VULKAN_SDK", str(tmp_path / "sdk"))
    monkeypatch.setenv("CONDA_PREFIX", str(REAL_PREFIX))
    assert find_targets(print, offline=True)[0].setup.compiler.startswith(
        str(REAL_PREFIX.resolve())
    )


def test_dev_and_pip_installs_ask_for_the_same_packages():
    listed = re.findall(r"^  - (.+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    # A checkout fixes the release of lavapipe, because some tests diagnose its faults.
    assert set(cache.PACKAGES) - set(listed) == {"mesa-lavapipe>=26.1"}
    assert "mesa-lavapipe=26.2" in listed
