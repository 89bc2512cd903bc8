"""Compiles and runs trained point-cloud networks. See docs/python.md."""

from . import _native, numbers, reports
from ._batch import Batch, GridSample
from ._commands import build, cast, export, inspect, study
from ._engine import Context, Engine, load
from ._errors import Error, PrecisionOverflowError, ResultWarning
from ._scans import Labels, Recipe, Scan, read
from ._torch import compile

__version__: str = _native.version

__all__ = [
    "Batch",
    "Context",
    "Engine",
    "Error",
    "GridSample",
    "Labels",
    "PrecisionOverflowError",
    "Recipe",
    "ResultWarning",
    "Scan",
    "build",
    "cast",
    "compile",
    "export",
    "inspect",
    "load",
    "numbers",
    "read",
    "reports",
    "study",
]
