"""The speeds that pointmill is meant to reach, against what a run measured."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from bench import cases, forms
from bench.results import Entry, Part

GOAL_HALL_POINTS = 10_000_000


@dataclass(frozen=True)
class Goal:
    work: str
    measured: float
    unit: str
    floor: float
    aim: float | None = None

    @property
    def met(self) -> bool:
        is_time = self.unit in ("µs", "s")
        return self.measured <= self.floor if is_time else self.measured >= self.floor


def timed(parts: dict[str, Part], name: str, **wanted: object) -> list[Entry]:
    entries = parts[name].entries if name in parts else []
    return [
        entry
        for entry in entries
        if entry.timed and all(getattr(entry, key) == value for key, value in wanted.items())
    ]


def fastest(entries: Iterable[Entry]) -> Entry | None:
    return max(entries, key=lambda entry: entry.rate, default=None)


def best_peer(part: Part, ours: Entry) -> Entry | None:
    """On the same case and threads, in the same precision. FP16 stands in for BF16."""
    precisions = {ours.precision, "fp16"} if ours.precision == "bf16" else {ours.precision}
    return fastest(
        entry
        for entry in part.entries
        if entry.timed
        and not entry.ours
        and (entry.case, entry.threads) == (ours.case, ours.threads)
        and entry.precision in precisions
    )


def gpu_goals(parts: dict[str, Part]) -> Iterator[Goal]:
    def find(case: str, *contenders: str) -> Entry | None:
        entries = timed(parts, "gpu", case=case, precision="fp16")
        return fastest(entry for entry in entries if entry.contender in contenders)

    if one := find(cases.ONE_CLOUD, cases.POINTMILL):
        yield Goal("GPU, FP16, 1 cloud", one.microseconds, "µs", 33, 25)
        if peer := best_peer(parts["gpu"], one):
            yield Goal(
                "GPU, FP16, 1 cloud, against the best PyTorch", one.rate / peer.rate, "times", 4
            )
    if many := find(cases.MANY_CLOUDS, cases.POINTMILL):
        work = "GPU, FP16, 256 clouds"
        yield Goal(work, many.rate, "million points/s", 400, 500)
        if peer := find(cases.MANY_CLOUDS, forms.BY_HAND.name, forms.TUNED_BY_HAND.name):
            yield Goal(f"{work}, against PyTorch by hand", many.rate / peer.rate, "times", 3.5)
        if ragged := find(cases.RAGGED, cases.POINTMILL):
            yield Goal("Ragged, against 256 clouds", 100 * ragged.rate / many.rate, "%", 85, 95)
        if mma := find(cases.MANY_CLOUDS, cases.MMA):
            yield Goal("mma.sync, against wgmma, 256 clouds", 100 * mma.rate / many.rate, "%", 50)
    for hall in timed(parts, "label", ours=True, points=GOAL_HALL_POINTS, precision="fp16"):
        yield Goal("`label`, 10 million points, file to file", hall.microseconds / 1e6, "s", 2, 1)
    for first in timed(parts, "first-run", contender=cases.EMPTY_CACHE):
        yield Goal("First run, empty cache", first.microseconds / 1e6, "s", 10, 3)


def cpu_goals(parts: dict[str, Part]) -> Iterator[Goal]:
    for ours in timed(parts, "cpu", ours=True, precision="fp32"):
        if peer := best_peer(parts["cpu"], ours):
            work = f"CPU, FP32, {describe_case(ours)}, against ONNX Runtime"
            yield Goal(work, ours.rate / peer.rate, "times", 2, 2.4)
    scaled = timed(parts, "scaling", contender=cases.POINTMILL)
    if len(scaled) > 1 and scaled[0].threads == 1:
        cores = parts["scaling"].reported_cores
        share = 100 * scaled[-1].rate / (scaled[0].rate * cores)
        work = f"CPU, {describe_case(scaled[-1])}, against"
        yield Goal(f"{work} linear on the {cores} cores reported", share, "%", 75, 90)
        for limit in timed(parts, "scaling", contender=cases.PROCESSES, threads=scaled[-1].threads):
            share = 100 * scaled[-1].rate / limit.rate
            yield Goal(f"{work} the machine's measured ceiling", share, "%", 75, 90)


def describe_case(entry: Entry) -> str:
    threads = f", {entry.threads} thread{'s' * (entry.threads > 1)}"
    return entry.case + (threads if entry.threads else "")


def all_goals(parts: dict[str, Part]) -> list[Goal]:
    return [*gpu_goals(parts), *cpu_goals(parts)]
