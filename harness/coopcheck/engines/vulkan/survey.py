"""Finds what this machine has, installs what it lacks, and chooses a device.

A compiler, a loader or a driver may be too old, or may crash when it is loaded. So each candidate
is tried in a worker process. The outcome is one `Target` for each device, which says how to start a
worker that can use it.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from coopcheck.base.errors import BadInputError, NothingTestedError
from coopcheck.base.toolchain import cache, conda, locations
from coopcheck.base.workers.pool import Loss, Task, run_task
from coopcheck.base.workers.process import Launch, Worker
from coopcheck.engines.stand_ins import stand_ins
from coopcheck.engines.vulkan import probes
from coopcheck.engines.vulkan.known_libraries import remembered
from coopcheck.engines.vulkan.session import Setup
from coopcheck.model.capabilities import INTERPRETER, DeviceInfo

DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")  # the second is for older loaders
QUERY_SECONDS = 60

COMPILER = "a shader compiler (libshaderc, with glslang 15.1 or later)"
TOOLS = "the shared library of SPIRV-Tools"
LOADER = "a Vulkan 1.3 loader"
LAYER = "a recent Khronos validation layer"
DRIVER = "a Vulkan 1.3 driver"
LAVAPIPE = "a lavapipe with cooperative matrices"

IdleWorkers = list[tuple[Launch, Worker]]


@dataclass(frozen=True)
class Target:
    """A device, and what a worker needs to reach it."""

    setup: Setup
    launch: Launch

    def answers_to(self, name: str) -> bool:
        info = self.setup.info
        wanted = name.lower().replace("lavapipe", "llvmpipe")  # as Mesa calls it
        return wanted in f"{info.name} {info.driver} {info.driver_info}".lower()


@dataclass
class _Survey:
    targets: list[Target] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def find_targets(
    notify: Callable[[str], None],
    *,
    validate: bool = False,
    offline: bool = False,
    selector: str | None = None,
    manifest: str | None = None,
    as_device: str | None = None,
    idle: IdleWorkers | None = None,
) -> list[Target]:
    """Every device, best first. `selector` only says whether lavapipe will be needed.

    To a `manifest`, or to the drivers that the user's environment names, coopcheck adds nothing.
    For the interpreter, or with `as_device`, there are only stand-ins, and Vulkan is not touched.
    The workers that listed devices are left in `idle` if that is given. The caller then uses or
    stops them.
    """
    chosen = manifest or next(filter(None, map(os.getenv, DRIVER_VARIABLES)), None)
    look = partial(_survey, validate, chosen, idle)
    if played := as_device or (selector if (selector or "").lower() == INTERPRETER else None):
        if validate:
            raise BadInputError("--validate needs a Vulkan driver, and the interpreter has none")
        look = partial(_without_vulkan, stand_ins(played))
    survey = look()
    wants_lavapipe = not (chosen or played) and _lacks_good_device(survey.targets, selector)
    wanted = survey.absent or ([LAVAPIPE] if wants_lavapipe else [])
    if wanted and not offline and not cache.is_installed() and (client := conda.find_client()):
        notify(f"Not found: {'; '.join(wanted)}. Installing from conda-forge into {cache.prefix()}")
        try:
            cache.install(client)
            survey = look()
        except NothingTestedError as error:
            survey.warnings.append(str(error))
    for warning in survey.warnings:
        notify(warning)
    if survey.absent:
        raise NothingTestedError(f"not found: {'; '.join(survey.absent)}. {_remedy(offline)}")
    if not survey.targets:
        raise NothingTestedError(f"no Vulkan device found with the drivers in {chosen}")
    return survey.targets


def choose(targets: list[Target], selector: str | None) -> Target:
    """Chooses a device by its index or a part of its name, or else the best one."""
    if selector and selector.isdecimal() and int(selector) < len(targets):
        matches = [targets[int(selector)]]
    elif selector and selector.isdecimal() and len(selector) < 3:  # "4080" is a name
        matches = []
    else:
        matches = [target for target in targets if target.answers_to(selector or "")]
    if not matches:
        names = "; ".join(f"{i}: {target.setup.info.name}" for i, target in enumerate(targets))
        raise NothingTestedError(f"--device {selector}: no such device. There are: {names}")
    if not matches[0].setup.info.usable:
        raise NothingTestedError(f"{matches[0].setup.info.name} does not support Vulkan 1.3")
    return matches[0]


def _without_vulkan(devices: list[DeviceInfo]) -> _Survey:
    launch = Launch({}, locations.preloads(False))
    compiler, version = _first_that_works(probes.compiler_version, locations.compilers(), launch)
    tools, _ = _first_that_works(probes.spirv_tools_version, locations.spirv_libraries(), launch)
    if absent := [part for part, has in ((COMPILER, compiler), (TOOLS, tools)) if not has]:
        return _Survey(absent=absent)
    setup = partial(Setup, compiler=compiler, compiler_version=version, loader="")
    return _Survey([Target(setup(index=i, info=each), launch) for i, each in enumerate(devices)])


def _survey(validate: bool, chosen: str | None, idle: IdleWorkers | None) -> _Survey:
    # Overlays and other implicit layers would stand between coopcheck and the driver.
    environment = {"VK_LOADER_LAYERS_DISABLE": os.getenv("VK_LOADER_LAYERS_DISABLE", "~implicit~")}
    if validate and (folders := locations.validation_folders()):
        environment["VK_LAYER_PATH"] = folders[0]
    launch = Launch(environment, locations.preloads(validate))

    compiler, version = _first_that_works(probes.compiler_version, locations.compilers(), launch)
    loader, _ = _first_that_works(probes.loader_version, locations.loaders(), launch)
    if not (compiler and loader):
        return _Survey(
            absent=[part for part, has in ((COMPILER, compiler), (LOADER, loader)) if not has]
        )

    survey = _Survey()
    for own_launch, found in _list_devices(loader, validate, chosen, launch, idle):
        if found is None:
            return _Survey(absent=[LAYER])
        if isinstance(found, Loss):
            where = own_launch.environment.get(DRIVER_VARIABLES[0], "the installed drivers")
            survey.warnings.append(f"Warning: {found.name} in {where}: {found}")
            continue
        earlier = [target.setup.info for target in survey.targets]
        for index, info in enumerate(msgspec.convert(found, list[DeviceInfo])):
            if info not in earlier:
                setup = Setup(
                    compiler=compiler,
                    compiler_version=version,
                    loader=loader,
                    index=index,
                    info=info,
                    validate=validate,
                )
                survey.targets.append(Target(setup, own_launch))

    survey.targets.sort(key=lambda target: _merit(target.setup.info), reverse=True)
    if not chosen and not any(target.setup.info.usable for target in survey.targets):
        survey.absent.append(DRIVER)
    return survey


def _list_devices(
    loader: str, validate: bool, chosen: str | None, launch: Launch, idle: IdleWorkers | None
) -> list[tuple[Launch, list[dict[str, Any]] | Loss | None]]:
    # Each lavapipe of ours gets a process to itself: its libraries clash with an older Mesa's.
    sources = [chosen] if chosen else [*locations.lavapipe_manifests(locations.prefixes()), None]
    drivers = (dict.fromkeys(DRIVER_VARIABLES, source) if source else {} for source in sources)
    launches = (Launch(launch.environment | each, launch.libraries) for each in drivers)
    listings = []
    for each in launches:
        spare: list[Worker] | None = None if idle is None else []
        found = run_task(probes.list_devices, (loader, validate), each, QUERY_SECONDS, spare)
        listings.append((each, found))
        if idle is not None and spare:
            idle.append((each, spare[0]))
    return listings


def _first_that_works(
    probe: Task[str, str | None], libraries: Sequence[str], launch: Launch
) -> tuple[str, str]:
    """The library and its version, or two empty strings."""

    def try_out(library: str) -> str | None:
        # Each gets its own process, because a library that was too old stays loaded.
        version = run_task(probe, library, launch, QUERY_SECONDS)
        return None if isinstance(version, Loss) else version

    for library in libraries:
        if version := remembered(library, partial(try_out, library)):
            return library, version
    return "", ""


def _merit(info: DeviceInfo) -> tuple[bool, bool, bool, int]:
    return info.usable, info.is_gpu, info.type == "DiscreteGpu", sum(info.features.values())


def _lacks_good_device(targets: list[Target], selector: str | None) -> bool:
    infos = [target.setup.info for target in targets if target.setup.info.usable]
    if (selector or "").lower() in ("lavapipe", "llvmpipe"):
        infos = [info for info in infos if not info.is_gpu]
    return not any(info.is_gpu or info.features["cooperativeMatrix"] for info in infos)


def _remedy(offline: bool) -> str:
    if cache.is_installed():
        return f"Delete {cache.prefix()}, and coopcheck will install it afresh."
    automatic = "install micromamba, mamba or conda, and coopcheck will fetch the rest"
    if conda.find_client():
        automatic = "run without --offline" if offline else "retry the install"
    return f"Either {automatic}; or install the Vulkan SDK, set VULKAN_SDK, and have a GPU driver."
