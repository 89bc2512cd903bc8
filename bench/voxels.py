"""SpUNet and Point Transformer V3 at their default sizes, on one generated scene.

Besides being two parts of the benchmark, it runs by itself, with only NumPy and PyTorch.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from bench import cases, forms, machine, results
from bench.checks import Verdict, check_scores
from bench.contest import Contender, hold_contest
from bench.results import Entry, Part
from bench.tables import all_tables, mebibytes
from bench.voxel_scene import make_scene
from bench.worker import Worker

VOXELS = 150_000
NETWORKS = "SpUNet", "PTv3"
# The number of pairs at each tap depends on the data, so that method cannot be captured.
PEERS = {
    "cuda": [
        (forms.COMPILED, "product first"),
        (forms.COMPILED, "gather first"),
        (forms.GRAPH, "product first"),
        (forms.EAGER, "product first"),
        (forms.EAGER, "gather first"),
        (forms.EAGER, "per tap"),
    ],
    "cpu": [(forms.EAGER, "per tap")],
}


def write_inputs(folder: Path, voxels: int, networks: Sequence[str]) -> None:
    import torch

    from bench.peers.voxel_calls import default_model
    from bench.peers.voxel_models import with_seeded_weights

    feat, grid_coord = make_scene(voxels)
    np.save(folder / "feat.npy", feat)
    np.save(folder / "grid_coord.npy", grid_coord)
    np.save(folder / "offset.npy", [voxels])
    for name in networks:
        torch.save(with_seeded_weights(default_model(name)).state_dict(), folder / f"{name}.pth")


def checker(
    folder: Path, name: str, device: str, precision: str
) -> Callable[[np.ndarray], Verdict]:
    """Against the PyTorch statement in FP32."""
    from bench.peers.voxel_calls import load_model, load_scene

    @cache
    def expected() -> np.ndarray:
        model = load_model(folder, name, "per tap").to(device)
        return np.asarray(model(*load_scene(folder, device)).cpu())

    return lambda found: check_scores(
        found, np.array([len(expected())]), {0: expected()}, precision
    )


def voxel_networks(
    programs: Path,
    device: str,
    folder: Path,
    lock: Path,
    voxels: int = VOXELS,
    networks: Sequence[str] = NETWORKS,
) -> Iterator[Contender]:
    write_inputs(folder, voxels, networks)
    precision = "fp16" if device == "cuda" else "fp32"
    for name in networks:
        entry = partial(Entry, f"{name}, {voxels:,} voxels", precision=precision, points=voxels)
        check, given = checker(folder, name, device, precision), (folder, name, device)
        ours = entry(cases.POINTMILL, ours=True)
        yield Worker(ours, check, "voxel_calls.Pointmill", (*given, precision, programs))
        for form, method in PEERS[device]:
            theirs = entry(f"{form.name}, {method}", ours=False)
            yield Worker(theirs, check, "voxel_calls.PyTorch", (*given, method, form, lock))


def idle_device_bytes() -> int:
    idle = Worker(Entry("", "", "", 0, False), lambda _: Verdict(True), "voxel_calls.Idle", ())
    try:
        idle.start()
        idle.output()
    finally:
        idle.close()
    return idle.entry.device_bytes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.voxels", description=__doc__)
    add = parser.add_argument
    add("--device", choices=list(PEERS), default="cuda" if machine.gpus() else "cpu")
    add("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    add("--only", nargs="+", default=[""], metavar="WORD", help="contenders named with one of them")
    add("--voxels", type=int, default=VOXELS)
    add("--rounds", type=int, default=3)
    add("--programs", type=Path, default=Path("build"), help="has the Python package in site/")
    add("--write", type=Path, metavar="FOLDER", help="only write the checkpoints and the scene")
    add("-o", "--output", type=Path, help="results, as `python -m bench` writes them")
    arguments = parser.parse_args()
    if min(arguments.voxels, arguments.rounds) < 1:
        parser.error("--voxels and --rounds must be positive")
    return arguments


def main() -> int:
    arguments, start = parse_arguments(), time.monotonic()
    device, size = arguments.device, (arguments.voxels, arguments.networks)
    if arguments.write:
        arguments.write.mkdir(parents=True, exist_ok=True)
        write_inputs(arguments.write, *size)
        return 0
    name = "gpu-voxels" if device == "cuda" else "cpu-voxels"
    part = Part(machine.describe(), machine.reported_cores())

    def progress(step: str) -> None:
        part.seconds = time.monotonic() - start
        if arguments.output:
            results.save({name: part}, arguments.output)
        print(f"{name}, {part.seconds:.0f} s: {step}", file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch:
        lock = Path(scratch, "lock")
        contenders = [
            each
            for each in voxel_networks(arguments.programs, device, Path(scratch), lock, *size)
            if any(word.lower() in each.entry.contender.lower() for word in arguments.only)
        ]
        part.entries = [each.entry for each in contenders]
        hold_contest(contenders, arguments.rounds, 0.15, lock, progress)
    progress("done")
    print(all_tables({name: part})[name] or "no contender has such a name", flush=True)
    if device == "cuda":
        print(f"\nGPU MiB includes the {mebibytes(idle_device_bytes())} of an idle process.")
    return int(not part.entries or any(entry.status != "right" for entry in part.entries))


if __name__ == "__main__":
    sys.exit(main())
