"""The commands that take a model's file."""

from typing import Any, Unpack

from . import _native
from ._engine import Engine
from ._keywords import (
    BuildKeywords,
    CastKeywords,
    InspectKeywords,
    Path,
    PlanKeywords,
    ReadKeywords,
    StudyKeywords,
)
from ._network import Network
from ._scans import read
from .reports import CastReport, ExportReport, ModelReport, ScanReport, Study


def _as_native(model: Path | Network) -> Any:
    return model._native if isinstance(model, Network) else model


def build(
    model: Path | Network, output: Path | None = None, **options: Unpack[BuildKeywords]
) -> Engine:
    """Gives each layer a precision: with `calibrate`, the fastest plan found within the budget.

    The engine's `report` has the plan. `output` is an engine file to write.
    """
    source = model._source if isinstance(model, Network) else model
    if output:
        _native.check_writable(output, source)
    native, report = _native.build(_as_native(model), output or "", options)
    engine = Engine(native, source, options.get("threads"))
    engine.report = report
    return engine


def study(
    model: Path | Network, output: Path | None = None, **options: Unpack[StudyKeywords]
) -> Study:
    """Measures every precision on `calibrate` and `test`. `output` is a folder for the report."""
    found: Study = _native.study(_as_native(model), output or "", options)
    return found


def export(model: Path, output: Path, **options: Unpack[PlanKeywords]) -> ExportReport:
    """Writes the rewritten network of a model or an engine file as strongly typed ONNX."""
    report: ExportReport = _native.export(model, output, options)
    return report


def cast(model: Path, output: Path, **options: Unpack[CastKeywords]) -> CastReport:
    """Writes any ONNX model in lower precision, within the budget."""
    report: CastReport = _native.cast(model, output, options)
    return report


def inspect(file: Path, **options: Unpack[InspectKeywords]) -> ScanReport | ModelReport:
    """Describes a scan, a model or an engine file."""
    if not _native.Scan.recognises(file):
        report: ModelReport = _native.inspect_model(file, options)
        return report
    rest: dict[str, Any] = dict(options)
    reading = {key: rest.pop(key) for key in ReadKeywords.__annotations__ if key in rest}
    return read(file, **reading).inspect(**rest)
