"""Quantized block formats. A format is one module here, and its callback in shaders/formats."""

import importlib
import pkgutil

from coopcheck.numerics.formats.base import FORMATS, Format

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["FORMATS", "Format"]
