"""Times pointmill beside its peers. Run it from the repository's root."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

from bench import machine, results
from bench.batches import POINTNET
from bench.contest import hold_contest
from bench.converters import OTHER_PRECISIONS
from bench.parts import IN_PROCESS, PLANS, Setup
from bench.program import Program
from bench.rooms import cut_blocks
from bench.tables import all_tables
from bench.typed_models import Subject


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not kind(text) > 0:
            raise ValueError(text)
        return kind(text)

    return positive_number


def check_for_cast(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    advice = "see 'Run it yourself' in docs/performance.md"
    if not arguments.models:
        parser.error(f"'cast' needs --models; {advice}")
    needed = [arguments.peers / name / "bin/python" for name in ("modelopt", "common")]
    for subject in map(Subject, arguments.models):
        needed += [subject.path, subject.samples("calibration"), subject.samples("test")]
    for path in needed:
        if not path.exists():
            parser.error(f"there is no {path}; {advice}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PLANS)} (the last two on request)")
    add("-o", "--output", type=Path, default=Path("build/bench.json"))
    add("--programs", type=Path, default=Path("build"), help="has pointmill and example_room")
    add("--rooms", type=Path, help="a folder of PLY rooms (default: a generated room)")
    add("--calibration", type=Path, help="other rooms, for the plans (default: a generated room)")
    add("--halls", type=positive(float), nargs="*", metavar="MILLIONS", help="(default: 1 2 5 10)")
    add("--clouds", type=positive(int), default=256, help="in the GPU's large batch")
    add("--rounds", type=positive(int), help="(default: 3, and 1 for scaling)")
    add("--seconds", type=positive(float), default=0.25, help="of each contender in each round")
    add("--max-autotune", action="store_true", help="add PyTorch's slowest compilation")
    add("--pointnet2", type=Path, help="a segmenter's checkpoint (default: random weights)")
    add("--dgcnn", type=Path, help="the same for DGCNN")
    add("--models", type=Path, nargs="+", default=[], help="for cast: ONNX files, with samples")
    add("--peers", type=Path, default=Path("build/peers"), help="for cast: their environments")
    add("--also", nargs="*", choices=OTHER_PRECISIONS, default=OTHER_PRECISIONS, help="for cast")
    add("--stock-evaluator", type=positive(int), metavar="SAMPLES", help="for cast; it is slow")
    arguments = parser.parse_args()

    possible = [name for name, plan in PLANS.items() if machine.gpus() or not plan.needs_gpu]
    usual = [each for each in possible if each not in ("memory", "cast")]
    arguments.parts = arguments.parts or usual
    for name in arguments.parts:
        if name not in possible:
            parser.error(f"'{name}' needs a GPU" if name in PLANS else f"there is no part '{name}'")
    programs = [arguments.programs / name for name in ("pointmill", "example_room")]
    if "read" in arguments.parts:
        programs.append(arguments.programs / "bench_read")
    if IN_PROCESS & set(arguments.parts) and not (arguments.programs / "site").exists():
        parser.error("the Python package is not built; run `make python` first")
    for path in POINTNET.path, *programs, arguments.output.parent:
        if not path.exists():
            parser.error(f"there is no {path}; run `make demo` in the repository's root first")
    for folder in arguments.rooms, arguments.calibration:
        if folder and not any(folder.glob("*.ply")):
            parser.error(f"there are no PLY files in {folder}")
    if "cast" in arguments.parts:
        check_for_cast(parser, arguments)
    if arguments.halls is None:  # On a CPU, the halls take hours.
        arguments.halls = [1, 2, 5, 10] if machine.gpus() else []
    return arguments


def make_setup(arguments: argparse.Namespace, scratch: Path) -> Setup:
    programs = arguments.programs.resolve()
    generator = programs / "example_room"

    def rooms_in(folder: Path | None, name: str, *size: int) -> list[Path]:
        if folder:
            return sorted(folder.glob("*.ply"))
        subprocess.run([generator, scratch / name, *map(str, size)], check=True)
        return [scratch / name]

    rooms = rooms_in(arguments.rooms, "room.ply")
    device, precision = ("cuda", "fp16") if machine.gpus() else ("cpu", "fp32")
    program = Program(programs / "pointmill", scratch, device, precision)
    halls = [round(millions * 1e6) for millions in arguments.halls]
    return Setup(
        program,
        generator,
        rooms,
        rooms_in(arguments.calibration, "calibration.ply", 100_000, 5, 6, 3),
        cut_blocks(rooms),
        halls,
        arguments.clouds,
        arguments.max_autotune,
        tuple(Subject(path, arguments.stock_evaluator) for path in arguments.models),
        arguments.peers,
        tuple(arguments.also),
        {"PointNet++": arguments.pointnet2, "DGCNN": arguments.dgcnn},
    )


def run_part(
    name: str, setup: Setup, arguments: argparse.Namespace, parts: dict[str, results.Part]
) -> None:
    start = time.monotonic()
    version = subprocess.check_output([setup.program.path, "--version"], text=True).split()[-1]
    rooms = f"{len(setup.rooms)} given" if arguments.rooms else "1 generated"
    setting = machine.describe() | {"pointmill": version, "Rooms": rooms, "Date": str(date.today())}
    if name == "cast":  # Its models bring their own samples.
        del setting["Rooms"]
    contenders = list(PLANS[name].contenders(setup))
    entries = [each.entry for each in contenders]
    parts[name] = results.Part(setting, machine.reported_cores(), entries=entries)

    def progress(step: str) -> None:
        parts[name].seconds = time.monotonic() - start
        results.save(parts, arguments.output)
        print(f"{name}, {parts[name].seconds:.0f} s: {step}", file=sys.stderr)

    rounds = arguments.rounds or PLANS[name].rounds
    hold_contest(contenders, rounds, arguments.seconds, setup.lock, progress)
    progress("done")


def main() -> int:
    arguments = parse_arguments()
    parts: dict[str, results.Part] = {}
    with tempfile.TemporaryDirectory() as scratch:
        setup = make_setup(arguments, Path(scratch))
        for name in arguments.parts:
            run_part(name, setup, arguments, parts)
    print("\n\n".join(table for table in all_tables(parts).values() if table))
    entries = [entry for part in parts.values() for entry in part.entries]
    return int(any(entry.status in ("wrong", "failed") for entry in entries))


if __name__ == "__main__":
    sys.exit(main())
