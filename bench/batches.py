"""A model's input on disk, with what FP32 makes of it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench.checks import Verdict, check_scores

CHECKED_CLOUDS = 16
SMALLEST_CLOUD, LARGEST_CLOUD = 200, 20_000


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    channels: int
    """It takes the first of the blocks' nine."""
    channels_first: bool

    def arrange(self, clouds: np.ndarray) -> np.ndarray:
        """From [clouds, points, channels] to the layout that the model was exported in."""
        return np.ascontiguousarray(clouds.swapaxes(1, 2) if self.channels_first else clouds)

    def session(self, threads: int, points: int | None = None, **cuda: str) -> "Session":
        """Any further arguments are options of the CUDA provider, and choose it."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        if points is not None:  # For timing. Knowing the size lets it fold the shape arithmetic.
            # As pointmill does. It changes the calling thread for good, so a check does without.
            options.add_session_config_entry("session.set_denormal_as_zero", "1")
            shape = onnx.load(self.path).graph.input[0].type.tensor_type.shape
            axis = shape.dim[2 if self.channels_first else 1]
            options.add_free_dimension_override_by_name(axis.dim_param, points)
        provider = ("CUDAExecutionProvider", cuda) if cuda else "CPUExecutionProvider"
        return Session(onnxruntime.InferenceSession(self.path, options, [provider]))


class Session:
    def __init__(self, inner: onnxruntime.InferenceSession) -> None:
        self.inner = inner
        self.input, self.output = inner.get_inputs()[0].name, inner.get_outputs()[0].name

    def __call__(self, cloud: np.ndarray) -> np.ndarray:
        """The first output for one arranged cloud, as [points, classes]."""
        return np.asarray(self.inner.run([self.output], {self.input: cloud[None]})[0][0])


FOLDER = Path(__file__).parent / "models"
POINTNET = Model("pointnet_s3dis", Path("examples/pointnet_s3dis/pointnet.onnx"), 9, True)
OTHER_MODELS = (
    Model("odd_widths_dynamo", FOLDER / "odd_widths_dynamo.onnx", 6, True),
    Model("rows_last_layernorm", FOLDER / "rows_last_layernorm.onnx", 4, False),
)


@dataclass(frozen=True)
class Batch:
    model: Model
    points_file: Path
    offset_file: Path
    offset: np.ndarray

    @property
    def points(self) -> int:
        return int(self.offset[-1])

    def arranged(self) -> np.ndarray:
        """For clouds of equal size."""
        points = np.load(self.points_file)
        return self.model.arrange(points.reshape(len(self.offset), -1, self.model.channels))


class Reference:
    """ONNX Runtime's FP32 scores for a sample of the clouds, with the first and the last."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.expected: dict[int, np.ndarray] = {}

    def check(self, precision: str, scores: np.ndarray) -> Verdict:
        model, offset = self.batch.model, self.batch.offset
        if not self.expected:
            session = model.session(threads=0)
            clouds = np.split(np.load(self.batch.points_file), offset[:-1])
            for index in set(spaced(len(clouds), CHECKED_CLOUDS)):
                self.expected[index] = session(model.arrange(clouds[index][None])[0])
        return check_scores(scores, offset, self.expected, precision)


def spaced(total: int, count: int) -> list[int]:
    """`count` indices spread over `total`. They repeat when there are too few."""
    return [round(index) for index in np.linspace(0, total - 1, count)]


def equal_clouds(blocks: np.ndarray, count: int) -> list[np.ndarray]:
    return [blocks[index] for index in spaced(len(blocks), count)]


def ragged_clouds(blocks: np.ndarray, total: int) -> list[np.ndarray]:
    """Clouds of log-uniform size, each drawn from one block, with `total` points in all."""
    random = np.random.default_rng(0)
    sizes = []
    while total > LARGEST_CLOUD:
        size = int(SMALLEST_CLOUD * (LARGEST_CLOUD / SMALLEST_CLOUD) ** random.random())
        sizes.append(min(size, total - SMALLEST_CLOUD))
        total -= sizes[-1]
    sizes.append(total)
    sources = equal_clouds(blocks, len(sizes))
    return [random.choice(block, size) for block, size in zip(sources, sizes, strict=True)]


def write_batch(model: Model, clouds: list[np.ndarray], folder: Path) -> Batch:
    offset = np.cumsum([len(cloud) for cloud in clouds])
    batch = Batch(model, folder / "points.npy", folder / "offset.npy", offset)
    np.save(batch.points_file, np.concatenate(clouds)[:, : model.channels])
    np.save(batch.offset_file, offset)
    return batch
