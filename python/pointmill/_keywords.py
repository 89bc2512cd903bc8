"""The keyword arguments that functions share: the flags of docs/commands.md, with _ for -."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TypedDict

from .reports import FileReport

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]


class EngineKeywords(TypedDict, total=False):
    device: object  # "auto", "cpu", "cuda", "cuda:N", "reference", or a torch.device
    precision: str
    threads: int | None
    skip_passes: str | Iterable[str]


class ReadKeywords(TypedDict, total=False):
    columns: str
    memory: int | str
    temp_dir: Path
    threads: int | None


class FrameKeywords(TypedDict, total=False):
    units: str | float
    up: str
    colour_range: float
    fill: Mapping[str, float]
    trim: bool
    split: bool
    split_by: str


class ProgressKeywords(TypedDict, total=False):
    progress: Callable[[float], object]  # Gets the share that is done. Raise to cancel.


class DrawKeywords(FrameKeywords, total=False):
    seed: int


class LabelKeywords(DrawKeywords, ProgressKeywords, total=False):
    probabilities: bool
    entropy: bool
    fragments: bool


class WriteKeywords(TypedDict, total=False):
    class_colours: bool
    class_files: bool
    class_map: Mapping[str, int] | Path


class FileKeywords(ReadKeywords, LabelKeywords, WriteKeywords, total=False):
    resume: bool
    shard: tuple[int, int]
    finished: Callable[[FileReport], object]  # Gets each file as it ends.


class SearchKeywords(FrameKeywords, ProgressKeywords, total=False):
    calibrate: Paths
    offset: Path
    inputs: Mapping[str, Path]
    columns: str
    recipe: Path
    min_agreement: float
    max_accuracy_drop: float
    max_error: float


class ChoiceKeywords(SearchKeywords, total=False):
    method: str
    pins: Mapping[str, str]


class PlanKeywords(EngineKeywords, ChoiceKeywords, total=False):
    plan: Path
    points: int
    clouds: int


class BuildKeywords(PlanKeywords, total=False):
    save_plan: Path


class StudyKeywords(EngineKeywords, SearchKeywords, total=False):
    test: Paths
    test_offset: Path
    test_inputs: Mapping[str, Path]
    test_columns: str
    calibration_points: int
    test_points: int
    clouds: int
    seconds: float


class CastRules(TypedDict, total=False):
    nodes_to_exclude: Iterable[str]
    nodes_to_include: Iterable[str]
    op_types_to_exclude: Iterable[str]
    op_types_to_include: Iterable[str]
    data_max: float
    init_max: float
    init_conversion_max_bytes: int
    max_depth_of_reduction: int


class CastKeywords(ChoiceKeywords, total=False):
    precision: str
    rules: CastRules
    lower_io_types: bool
    opset: int
    target: Path
    save_profile: Path
    threads: int


class InspectKeywords(ReadKeywords, FrameKeywords, total=False):
    recipe: Path
    device: object
    precision: str
    skip_passes: str | Iterable[str]
