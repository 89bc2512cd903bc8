"""PointNet++, DGCNN and sampling by itself, from Python in this process."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import cases
from bench.batches import equal_clouds
from bench.calls import InProcess, import_package, timer
from bench.checks import Verdict, check_labels
from bench.contest import Contender
from bench.results import Entry

CLOUDS: dict[str, dict[str, tuple[int, ...]]] = {
    "cuda": {"PointNet++": (256, 1), "DGCNN": (32, 1)},
    "cpu": {"PointNet++": (4,), "DGCNN": (4,)},
}
EQUAL_LABELS = 0.97  # A neighbour that rounding changes may change a label.
POINTS, PICKS = 50_000, 4096


def load_module(package: Any, name: str, checkpoint: Path | None) -> Any:
    import torch

    from bench.peers.neighbourhoods import DgcnnSegmenter, PointNet2Segmenter

    torch.manual_seed(0)
    module = (DgcnnSegmenter if name == "DGCNN" else PointNet2Segmenter)()
    if checkpoint:
        weights = package.Checkpoint(checkpoint).items()
        module.load_state_dict({key: torch.tensor(each) for key, each in weights}, strict=False)
    return module.eval().requires_grad_(False)


def on_one_batch(
    package: Any, name: str, module: Any, engine: Any, points: Any
) -> Iterator[Contender]:
    import torch

    device, (clouds, size, _) = points.device.type, points.shape
    precision, dtype = ("fp16", torch.half) if device == "cuda" else ("fp32", torch.float)
    case = f"{name}, {clouds} cloud{'s' * (clouds > 1)}, {device}"

    def scores_of(network: Any, given: Any) -> Any:
        return network(given).mT if name == "DGCNN" else network(given)

    def check(scores: np.ndarray) -> Verdict:
        expected = scores_of(module, points[:2].cpu().mT).argmax(2).numpy()
        return check_labels(scores[:2].argmax(2), expected, EQUAL_LABELS)

    def contender(title: str, work: Callable[[], Any], wait: Callable[[], None]) -> Contender:
        entry = Entry(case, title, precision, clouds * size, title == cases.POINTMILL)
        return InProcess(entry, check, lambda: work().float(), timer(work, wait))

    context = package.Context(engine)
    yield contender(cases.POINTMILL, partial(context.enqueue, points), context.check)
    if device == "cuda" and (name != "DGCNN" or clouds == 1):
        return
    theirs, given = copy.deepcopy(module).to(device, dtype), points.mT.contiguous().to(dtype)
    forms = {"PyTorch eager": theirs}
    if device == "cuda":
        forms["torch.compile"] = torch.compile(theirs, fullgraph=True, dynamic=False)
    for title, network in forms.items():
        wait = torch.cuda.synchronize if device == "cuda" else lambda: None
        yield contender(title, partial(scores_of, network, given), wait)


def networks(
    programs: Path,
    device: str,
    blocks: np.ndarray,
    checkpoints: dict[str, Path | None],
    scratch: Path,
) -> Iterator[Contender]:
    import torch

    package = import_package(programs)
    for name, sizes in CLOUDS[device].items():
        module = load_module(package, name, checkpoints.get(name))
        torch.save(module.state_dict(), scratch / "model.pth")
        engine = package.load(scratch / "model.pth", device=device)
        for clouds in sizes:
            points = torch.tensor(np.stack(equal_clouds(blocks, clouds)), device=device)
            yield from on_one_batch(package, name, module, engine, points)


def samplers(programs: Path, positions: np.ndarray) -> Iterator[Contender]:
    import fpsample
    import torch

    points = np.ascontiguousarray(positions[:POINTS], np.float32)
    plain = partial(fpsample.fps_sampling, points, PICKS, start_idx=0)

    def check(picks: np.ndarray) -> Verdict:
        """A tree may start elsewhere, so samples are compared by the least distance within them."""
        ours, theirs = (
            float(torch.pdist(torch.tensor(points[each])).min()) for each in (picks, plain())
        )
        return Verdict(abs(ours / theirs - 1) < 0.02, abs(ours / theirs - 1))

    tree = partial(fpsample.bucket_fps_kdline_sampling, points, PICKS)
    for name, work in {
        cases.POINTMILL: partial(import_package(programs).geometry.farthest_points, points, PICKS),
        "fpsample": plain,
        **{f"fpsample's k-d line of height {height}": partial(tree, h=height) for height in (7, 9)},
    }.items():
        entry = Entry(
            f"sampling {PICKS} of {len(points):,}, cpu",
            name,
            "",
            len(points),
            name == cases.POINTMILL,
        )
        as_tensor = partial(lambda sample: torch.tensor(sample().astype(int)), work)
        yield InProcess(entry, check, as_tensor, timer(work, lambda: None))
