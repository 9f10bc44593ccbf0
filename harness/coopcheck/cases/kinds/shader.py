"""A user's whole shader with its buffers. cases/bindings has its keys, and makes its plan."""

from numpy.random import RandomState

from coopcheck.cases.bindings.keys import ShaderKeys
from coopcheck.model.jobs import Executor, Plan


class WholeShader(ShaderKeys, frozen=True, kw_only=True):
    def prepare(self, rng: RandomState, device: Executor) -> Plan:
        # Only a worker needs these, and they are slow to import.
        from coopcheck.cases.bindings.bound_shader import bind_shader

        if self.other_shaders:
            from coopcheck.cases.bindings.several_shaders import plan_with_other_shaders

            return plan_with_other_shaders(self, rng, device)
        return bind_shader(self, rng, device).plan(self.subgroup_size or 0)
