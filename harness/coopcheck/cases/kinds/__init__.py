"""The kinds of case. A kind is one module here, with one subclass of Kind."""

import importlib
import pkgutil

from coopcheck.model.kind import Kind

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

KINDS = {kind.kind: kind for kind in Kind.__subclasses__()}
