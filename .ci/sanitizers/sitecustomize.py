"""Makes each Python process that `./dev sanitize` starts load the instrumented native modules."""

import os
import sys
from importlib.machinery import PathFinder


class SanitizedModules:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in ("coopcheck._interpreter", "coopcheck._native"):
            return None
        spec = PathFinder.find_spec(name, [os.environ["COOPCHECK_SANITIZED_MODULES"]])
        if spec is None:
            # Otherwise the ordinary module would be loaded, and nothing would be checked.
            raise ImportError(f"{name} has not been built with the sanitizers")
        return spec


sys.meta_path.insert(0, SanitizedModules)
