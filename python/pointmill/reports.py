"""What functions return. The structs in include/pointmill/ say what each member means."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Port:
    """An input or output, with a row for each point or for each cloud."""

    name: str
    channels: int
    per_point: bool


@dataclass(frozen=True)
class ClassInfo:
    name: str
    colour: list[int]


@dataclass(frozen=True)
class MultiplyAdds:
    per_point: int
    per_cloud: int


@dataclass(frozen=True)
class PassReport:
    name: str
    skipped: bool
    removed: list[str]
    rewritten: list[str]
    saved: MultiplyAdds


@dataclass(frozen=True)
class StageReport:
    rows: str
    summary: str
    nodes: list[str]
    work: MultiplyAdds


@dataclass(frozen=True)
class StoredLayer:
    name: str
    inputs: int
    outputs: int
    precision: str


@dataclass(frozen=True)
class EngineFileReport:
    format: int
    bytes: int
    release: str
    device: str
    hardware: str
    forced: bool
    layers: list[StoredLayer]
    plan: str
    recipe: str
    cached_kernels: int
    cache_bytes: int


@dataclass(frozen=True)
class ModelReport:
    """How a model compiles."""

    inputs: list[Port]
    outputs: list[Port]
    device: str
    before: MultiplyAdds
    after: MultiplyAdds
    passes: list[PassReport]
    stages: list[StageReport]
    program: str
    engine_file: EngineFileReport | None
    notes: list[str]


@dataclass(frozen=True)
class Latency:
    median_microseconds: float
    p99_microseconds: float
    calls: int


@dataclass(frozen=True)
class StageTiming:
    stage: StageReport
    microseconds: float
    share_of_ceiling: float


@dataclass(frozen=True)
class Timing:
    """The ceiling is in multiply-adds a second."""

    device: Latency
    host_to_host: Latency
    stages: list[StageTiming]
    ceiling: float


@dataclass(frozen=True)
class Budget:
    min_agreement: float | None
    max_accuracy_drop: float | None
    max_error: float | None


@dataclass(frozen=True)
class Estimate:
    """With 95% confidence, more data of the kind is no worse by more than the margin."""

    value: float
    margin: float


@dataclass(frozen=True)
class Fidelity:
    """Results against those of FP32."""

    agreement: Estimate | None
    accuracy_drop: Estimate | None
    error: Estimate


@dataclass(frozen=True)
class LayerReport:
    node: str
    per_point: bool
    inputs: int
    outputs: int
    precision: str
    alone: Fidelity | None
    microseconds: float | None
    reason: str


@dataclass(frozen=True)
class SearchReport:
    budget: Budget
    fidelity: Fidelity
    calibration_clouds: int
    held_out_clouds: int
    points: int
    clouds: int
    microseconds: float
    plain_precision: str
    plain_microseconds: float


@dataclass(frozen=True)
class BuildReport:
    """The plan is JSON."""

    plan: str
    layers: list[LayerReport]
    search: SearchReport | None
    notes: list[str]


@dataclass(frozen=True)
class ExportReport:
    inputs: list[str]
    outputs: list[str]
    before: MultiplyAdds | None
    after: MultiplyAdds
    layers: list[LayerReport]
    search: SearchReport | None
    notes: list[str]


@dataclass(frozen=True)
class CastNode:
    name: str
    type: str
    precision: str
    multiply_adds: float
    error: float | None
    reason: str


@dataclass(frozen=True)
class CastReport:
    nodes: list[CastNode]
    lowered_share: float
    fidelity: Fidelity | None
    budget: Budget
    samples: int
    opset: int
    casts: int
    files: list[Path]
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Study:
    """One report in three forms."""

    json: str
    markdown: str
    html: str
    verdict: str
    notes: list[str]


@dataclass(frozen=True)
class FieldReport:
    name: str
    type: str
    min: float
    max: float


@dataclass(frozen=True)
class ScanReport:
    """A number that the scan does not have is NaN."""

    format: str
    fields: list[FieldReport]
    points: int
    finite: int
    min: list[float]
    max: list[float]
    density: float
    spacing: float
    metres_per_unit: float
    colour_range: float
    notes: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class StepSeconds:
    reading: float
    normals: float
    grid_sampling: float
    network: float
    mapping_back: float
    writing: float


@dataclass(frozen=True)
class FileReport:
    input: Path
    name: Path
    output: Path | None
    preview: Path | None
    status: Literal["done", "skipped", "failed", "not_reached"]
    error: str
    points: int
    class_points: list[int]
    notes: list[str]
    warnings: list[str]
    seconds: StepSeconds | None = None


@dataclass(frozen=True)
class ClassMetrics:
    points: int
    accuracy: float
    iou: float


@dataclass(frozen=True)
class Metrics:
    """In percent, over all scans together."""

    points: int
    ignored: int
    accuracy: float
    mean_class_accuracy: float
    miou: float
    classes: list[ClassMetrics]


@dataclass(frozen=True)
class ObjectOutput:
    kind: Literal["class_score", "number", "position", "direction"]
    name: str


@dataclass(frozen=True)
class ObjectResult:
    name: str
    error: str
    points: int
    prediction: int
    confidence: float
    values: list[float]


@dataclass(frozen=True)
class ObjectResults:
    outputs: list[ObjectOutput]
    objects: list[ObjectResult]
    files: list[FileReport]
    notes: list[str]


@dataclass(frozen=True)
class ObjectClassMetrics:
    objects: int
    accuracy: float


@dataclass(frozen=True)
class ObjectMetrics:
    """What does not apply is 0."""

    results: ObjectResults
    objects: int
    accuracy: float
    mean_class_accuracy: float
    classes: list[ObjectClassMetrics]
    mse: float
    mean_distance: float


def _construct(name: str, members: dict[str, object]) -> object:
    return globals()[name](**members)
