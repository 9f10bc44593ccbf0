"""The kinds of case. A kind is one module here, with one subclass of Kind."""

import importlib
import pkgutil

from coopcheck.model.kind import Kind

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

# Captures, callbacks and the fuzzer have kinds of their own, which no case file may name.
KINDS = {k.kind: k for k in Kind.__subclasses__() if k.__module__.startswith(__name__)}
