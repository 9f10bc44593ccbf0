"""Keeps the import paths of release 0.2.0 alive, from one table."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Below `harness`. An entry for a package covers those of its modules that have none of their own.
MOVED = {
    "addressing": "numerics.addressing",
    "bench": "tools.bench",
    "callback": "tools.callback",
    "callback.probing.wording": "numerics.formats.wording",
    "capabilities": "model.capabilities",
    "casefile": "suite.casefile",
    "casefile.case": "model.case",
    "compare": "numerics.compare",
    "components": "base.components",
    "device": "engines.vulkan",
    "device.compiler": "spirv.compiler",
    "device.dispatch": "model.dispatch",
    "device.pipeline_store": "engines.vulkan.pipeline_store",
    "device.session": "engines.vulkan.session",
    "device.shaderc": "spirv.shaderc",
    "diagnosis": "check.blame",
    "errors": "base.errors",
    "evidence": "check.evidence",
    "expression": "base.expression",
    "formats": "numerics.formats",
    "fuzz": "tools.fuzz",
    "gemm": "kinds.dense",
    "gemm.arithmetic": "numerics.arithmetic",
    "gemm.operand": "numerics.operand",
    "heat_map": "check.heat_map",
    "history": "suite.history",
    "investigation": "check.investigation",
    "kinds.base": "model.kind",
    "lint.task": "tools.linting",
    "mistakes": "numerics.mistakes",
    "plan": "model",
    "plan.array_files": "numerics.array_files",
    "plan.blocks_of_rows": "numerics.blocks_of_rows",
    "plan.buffers": "model.buffers",
    "plan.gemm_jobs": "kinds.jobs.gemm_jobs",
    "plan.interface": "kinds.jobs.interface",
    "plan.jobs": "model.jobs",
    "plan.load_jobs": "kinds.jobs.load_jobs",
    "plan.ops_model": "numerics.ops_model",
    "plan.product": "numerics.product",
    "plan.tensor_batch": "kinds.jobs.tensor_batch",
    "plan.tensor_plans": "kinds.jobs.tensor_plans",
    "plan.tuned_jobs": "kinds.jobs.tuned_jobs",
    "repro": "tools.repro",
    "resources": "base.resources",
    "result": "check.result",
    "runner": "suite.runner",
    "sparse": "numerics",
    "sparse.coo": "numerics.coo",
    "spirv.vetting": "engines.vetting",
    "sweeps": "suite.sweeps",
    "timing": "base.timing",
    "toolchain": "base.toolchain",
    "toolchain.probes": "engines.vulkan.probes",
    "toolchain.survey": "engines.vulkan.survey",
    "twin": "engines.twin",
    "verdict": "base.verdict",
    "whole": "kinds.mounting",
    **{
        f"whole.{name}": "kinds.mounting.released"
        for name in ("blame", "check", "outputs", "runs", "trial")
    },
    "whole.data": "kinds.mounting.data",
    "whole.formula": "numerics.formula",
    "whole.push": "kinds.mounting.push",
    "whole.rig": "kinds.mounting.rig",
    "whole.violation": "engines.twin.violation",
    "workers": "base.workers",
}


def new_name(name: str) -> str | None:
    root, *parts = name.split(".")
    for length in range(len(parts), 0, -1) if root == "harness" else ():
        if target := MOVED.get(".".join(parts[:length])):
            return ".".join([root, target, *parts[length:]])
    return None


class Finder(MetaPathFinder, Loader):
    """An old path gives the very module that the new one does, so classes stay identical."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        moved = new_name(name)
        return ModuleSpec(name, self) if moved and importlib.util.find_spec(moved) else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(new_name(module.__name__)))
