"""Compiles and runs trained point-cloud networks. See docs/python.md."""

from . import _native, geometry, numbers, reports
from ._batch import Batch, GridSample
from ._commands import build, cast, export, inspect, study
from ._engine import Context, Engine, load
from ._errors import Error, PrecisionOverflowError, ResultWarning
from ._network import Checkpoint, Network, Value
from ._scans import Labels, Recipe, Scan, read
from ._torch import compile

__version__: str = _native.version

__all__ = [
    "Batch",
    "Checkpoint",
    "Context",
    "Engine",
    "Error",
    "GridSample",
    "Labels",
    "Network",
    "PrecisionOverflowError",
    "Recipe",
    "ResultWarning",
    "Scan",
    "Value",
    "build",
    "cast",
    "compile",
    "export",
    "geometry",
    "inspect",
    "load",
    "numbers",
    "read",
    "reports",
    "study",
]
