"""One case to one result: the comparison, the evidence, and whose fault it is."""

import importlib
import importlib.util
from typing import Any


def __getattr__(name: str) -> Any:
    """In release 0.2.0 this was a module, with what `flow` has now."""
    if importlib.util.find_spec(f"{__name__}.{name}"):  # `import` is about to load it
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.flow"), name)
