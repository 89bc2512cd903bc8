"""Who competes on what, in each part of the benchmark."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime

from bench import cases, checks, forms
from bench.batches import (
    OTHER_MODELS,
    POINTNET,
    Model,
    Reference,
    equal_clouds,
    ragged_clouds,
    write_batch,
)
from bench.calls import callers, reducers
from bench.contest import Contender, RefusedError
from bench.converters import converters
from bench.large_scans import large_scans
from bench.machine import thread_count
from bench.neighbourhoods import networks, samplers
from bench.program import Calls, IndependentProcesses, Labelling, Program, WholeRun
from bench.reading import POINTS, readers
from bench.results import Entry
from bench.rooms import read_ply
from bench.typed_models import Subject
from bench.voxels import voxel_networks
from bench.worker import Worker

HALL_METRES = 20, 20, 3
CPU_ISA = "POINTMILL_CPU_ISA"


@dataclass(frozen=True)
class Case:
    name: str
    reference: Reference

    def ours(self, program: Program, name: str = cases.POINTMILL) -> Calls:
        batch, precision = self.reference.batch, program.precision
        entry = Entry(self.name, name, precision, batch.points, True, program.threads)
        return Calls(entry, partial(self.reference.check, precision), program, batch)

    def peer(
        self, name: str, precision: str, peer_class: str, *arguments: object, threads: int = 0
    ) -> Worker:
        batch = self.reference.batch
        entry = Entry(self.name, name, precision, batch.points, False, threads)
        check = partial(self.reference.check, precision)
        return Worker(entry, check, peer_class, (batch, *arguments))


@dataclass(frozen=True)
class Setup:
    program: Program
    """On the best device, in its default precision."""
    generator: Path
    rooms: list[Path]
    calibration: list[Path]
    blocks: np.ndarray
    hall_points: list[int]
    clouds: int
    """In the GPU's large batch."""
    max_autotune: bool
    subjects: tuple[Subject, ...] = ()
    peers: Path = Path()
    """It has an environment for each other converter."""
    other_precisions: tuple[str, ...] = ()
    """Those that `cast` searches besides FP16."""
    checkpoints: dict[str, Path | None] = field(default_factory=dict)

    @property
    def lock(self) -> Path:
        return self.program.scratch / "lock"

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.program.scratch))

    def hall(self, points: int) -> Path:
        path = self.folder() / "hall.ply"
        subprocess.run([self.generator, path, *map(str, (points, *HALL_METRES))], check=True)
        return path

    def case(self, name: str, clouds: int | list[np.ndarray], model: Model = POINTNET) -> Case:
        clouds = equal_clouds(self.blocks, clouds) if isinstance(clouds, int) else clouds
        return Case(name, Reference(write_batch(model, clouds, self.folder())))

    def pytorch(self, case: Case, form: forms.Form, precision: str = "fp16") -> Worker:
        return case.peer(form.name, precision, "pytorch.PyTorch", form, precision, self.lock)

    def on_cpu(self, threads: int, precision: str = "fp32") -> Program:
        return replace(self.program, device="cpu", precision=precision, threads=threads)


def gpu(setup: Setup) -> Iterator[Contender]:
    program = setup.program
    tuned = [forms.TUNED, forms.TUNED_BY_HAND] if setup.max_autotune else []
    for name, clouds in (cases.ONE_CLOUD, 1), (f"{setup.clouds} clouds", setup.clouds):
        case = setup.case(name, clouds)
        yield case.ours(program)
        for form in forms.BY_HAND, forms.COMPILED, forms.GRAPH, forms.EAGER, *tuned:
            yield setup.pytorch(case, form)
        yield case.ours(replace(program, environment={"POINTMILL_CUDA_ISA": "mma"}), cases.MMA)
        yield case.ours(replace(program, precision="bf16"))
        for precision in "tf32", "fp32":
            yield case.ours(replace(program, precision=precision))
            yield setup.pytorch(case, forms.BY_HAND, precision)
        if clouds == 1 and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            yield case.peer("ONNX Runtime", "tf32", "onnx_cuda.OnnxCuda", setup.lock)
    yield setup.case(cases.RAGGED, ragged_clouds(setup.blocks, 1_000_000)).ours(program)
    yield from other_models(setup)  # In this part, so that all peers compile at once.


def other_models(setup: Setup) -> Iterator[Contender]:
    tuned = [forms.TUNED] if setup.max_autotune else []
    for model in OTHER_MODELS:
        for name, clouds in (cases.ONE_CLOUD, 1), (f"{setup.clouds} clouds", setup.clouds):
            case = setup.case(f"{model.name}, {name}", clouds, model)
            yield case.ours(setup.program)
            for form in forms.COMPILED, *tuned:
                yield setup.pytorch(case, form)


def first_run(setup: Setup) -> Iterator[Contender]:
    case = setup.case(cases.ONE_CLOUD, 1)
    for name in cases.EMPTY_CACHE, cases.POINTMILL:
        yield WholeRun(**vars(case.ours(setup.program, name)), empty_cache=name != cases.POINTMILL)


def label_check(program: Program, scans: list[Path]) -> Callable[..., checks.Verdict]:
    """Against pointmill's own FP32, which the independent script has to agree with in turn."""
    expected = cache(lambda: replace(program, precision="fp32").label(scans)[0])
    return lambda least, labels: checks.check_labels(labels, expected(), least)


def label(setup: Setup) -> Iterator[Contender]:
    program = setup.program
    work = [(cases.ROOMS, setup.rooms, sum(len(read_ply(room)) for room in setup.rooms))]
    for points in setup.hall_points:
        work.append((f"{cases.HALL} of {points / 1e6:g} million", [setup.hall(points)], points))
    for name, scans, points in work:
        check = label_check(program, scans)
        entry = Entry(name, cases.POINTMILL, program.precision, points, True)
        yield Labelling(entry, partial(check, checks.EQUAL_LABELS_WITH_SAME_DRAWS), program, scans)
        if name == cases.ROOMS:
            yield Worker(
                Entry(name, "whole-room script", program.precision, points, False),
                partial(check, checks.EQUAL_LABELS_WITH_OTHER_DRAWS),
                "whole_room.WholeRoom",
                (scans, program.device, setup.folder()),
            )


def memory(setup: Setup) -> Iterator[Contender]:
    sizes = [factor * max(setup.hall_points, default=10**7) for factor in (1, 3, 10)]
    return large_scans(setup.program, setup.generator, sizes, setup.folder())


def thread_counts(*divisors: int) -> list[int]:
    return sorted({max(thread_count() // divisor, 1) for divisor in divisors})


def cpu(setup: Setup) -> Iterator[Contender]:
    # Half the threads is often one for each core, which may suit either contender better.
    many = thread_counts(1, 2)
    for name, clouds, counts in (cases.ONE_CLOUD, 1, {1, *many}), (cases.FEW_CLOUDS, 32, set(many)):
        case = setup.case(name, clouds)
        for threads in sorted(counts):
            yield case.ours(setup.on_cpu(threads))
            yield case.peer("ONNX Runtime", "fp32", "onnx_cpu.OnnxCpu", threads, threads=threads)
            yield case.ours(setup.on_cpu(threads, "bf16"))


def scaling(setup: Setup) -> Iterator[Contender]:
    # One thread would take a minute over 256 clouds, so few threads get a sample of them.
    sample = setup.case("8 clouds", 8)
    full = setup.case(cases.MANY_CLOUDS, 256)
    yield sample.ours(setup.on_cpu(1))
    for threads in thread_counts(1, 2, 4):
        if threads == 1:
            continue
        yield (full if 2 * threads >= thread_count() else sample).ours(setup.on_cpu(threads))
        single = sample.ours(setup.on_cpu(1), cases.PROCESSES)
        single.entry.threads, single.entry.points = threads, threads * single.entry.points
        yield IndependentProcesses(**vars(single))


def with_accuracy(
    setup: Setup, each: list[Case], program: Program, name: str, seconds: float | None = None
) -> Iterator[Contender]:
    accuracy = program.accuracy(setup.rooms)
    for case in each:
        contender = case.ours(program, name)
        contender.entry.accuracy, contender.entry.search_seconds = accuracy, seconds
        yield contender


def gpu_plans(setup: Setup) -> Iterator[Contender]:
    each = [setup.case(f"{setup.clouds} clouds", setup.clouds), setup.case(cases.ONE_CLOUD, 1)]
    for precision in "fp32", "fp16", "bf16":
        program = replace(setup.program, precision=precision)
        yield from with_accuracy(setup, each, program, cases.POINTMILL)
    workload = "--points", 4096, "--clouds", setup.clouds
    for name, precision, budget in (cases.SEARCHED, "auto", 99.5), (cases.FP8_PLAN, "fp8", 98.5):
        wanted = replace(setup.program, precision=precision)
        program, seconds = wanted.search(setup.calibration, *workload, "--min-agreement", budget)
        yield from with_accuracy(setup, each, program, name, seconds)


def cpu_plans(setup: Setup) -> Iterator[Contender]:
    blocks = setup.case(cases.FEW_CLOUDS, 32)
    for instructions in cases.INSTRUCTION_SETS:
        each = [replace(blocks, name=instructions)]
        plain = replace(setup.on_cpu(thread_count()), environment={CPU_ISA: instructions})
        try:
            program, seconds = replace(plain, precision="auto").search(setup.calibration)
        except RefusedError:
            continue
        yield from with_accuracy(setup, each, plain, cases.POINTMILL)
        yield from with_accuracy(setup, each, program, cases.SEARCHED, seconds)


def read(setup: Setup) -> Iterator[Contender]:
    return readers(setup.on_cpu(0), setup.hall(POINTS))


def python(setup: Setup) -> Iterator[Contender]:
    return callers(setup.program.path.parent, POINTNET.path, equal_clouds(setup.blocks, 1)[0])


def segments(setup: Setup) -> Iterator[Contender]:
    for device in dict.fromkeys([setup.program.device, "cpu"]):
        yield from reducers(setup.program.path.parent, device)


def gpu_graphs(setup: Setup) -> Iterator[Contender]:
    return networks(
        setup.program.path.parent, "cuda", setup.blocks, setup.checkpoints, setup.folder()
    )


def cpu_graphs(setup: Setup) -> Iterator[Contender]:
    programs = setup.program.path.parent
    yield from networks(programs, "cpu", setup.blocks, setup.checkpoints, setup.folder())
    largest = max(map(read_ply, setup.rooms), key=len)
    yield from samplers(programs, np.stack([largest[axis] for axis in "xyz"], 1))


def voxels(device: str, setup: Setup) -> Iterator[Contender]:
    return voxel_networks(setup.program.path.parent, device, setup.folder(), setup.lock)


def cast(setup: Setup) -> Iterator[Contender]:
    return converters(
        setup.program.path, setup.subjects, setup.peers, setup.folder(), setup.other_precisions
    )


@dataclass(frozen=True)
class Plan:
    contenders: Callable[[Setup], Iterator[Contender]]
    needs_gpu: bool
    rounds: int = 3


PLANS = {
    "gpu": Plan(gpu, needs_gpu=True),
    "first-run": Plan(first_run, needs_gpu=True),
    "label": Plan(label, needs_gpu=False),
    "cpu": Plan(cpu, needs_gpu=False),
    "scaling": Plan(scaling, needs_gpu=False, rounds=1),
    "gpu-plans": Plan(gpu_plans, needs_gpu=True),
    "cpu-plans": Plan(cpu_plans, needs_gpu=False),
    "read": Plan(read, needs_gpu=False, rounds=7),
    "python": Plan(python, needs_gpu=True, rounds=9),
    "segments": Plan(segments, needs_gpu=False),
    "gpu-graphs": Plan(gpu_graphs, needs_gpu=True),
    "cpu-graphs": Plan(cpu_graphs, needs_gpu=False),
    "gpu-voxels": Plan(partial(voxels, "cuda"), needs_gpu=True),
    "cpu-voxels": Plan(partial(voxels, "cpu"), needs_gpu=False),
    "memory": Plan(memory, needs_gpu=True),
    "cast": Plan(cast, needs_gpu=False),
}
# These call the Python package, and are set up on the device that they time.
IN_PROCESS = {"python", "segments", "gpu-graphs", "cpu-graphs", "gpu-voxels", "cpu-voxels"}
