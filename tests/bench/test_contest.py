import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from bench.batches import OTHER_MODELS, Reference, ragged_clouds, write_batch
from bench.checks import Verdict, check_labels, check_scores
from bench.contest import Contender, hold_contest
from bench.parts import IN_PROCESS, PLANS, Case, Setup
from bench.program import IndependentProcesses, Program
from bench.results import Entry, Round
from bench.rooms import cut_blocks

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("POINTMILL", ROOT / "build/pointmill")).resolve()
BLOCKS = np.random.default_rng(0).random((3, 50, 9), np.float32)


def test_one_bad_cloud_fails_the_check() -> None:
    # Nearly equal scores, as an untrained model gives.
    scores = np.random.default_rng(0).normal(-2, 0.01, (1000, 5))
    offset = np.array([990, 995, 1000])
    expected = {0: scores[:990], 2: scores[995:]}

    def right(changed: np.ndarray, precision: str = "fp16") -> bool:
        return check_scores(changed, offset, expected, precision).right

    assert right(scores + 1e-4)
    assert not right(scores + 1e-4, "fp32")
    assert not right(np.concatenate([scores[:995], scores[990:995]]))
    assert not right(scores[:-1])
    unsampled = scores.copy()
    unsampled[992, 0] = np.nan
    assert not right(unsampled)


def test_labels_must_agree_and_cover_every_point() -> None:
    expected = np.arange(4)
    assert check_labels(np.array([0, 1, 2, 0]), expected, 0.7) == Verdict(True, None, 0.75)
    assert not check_labels(np.array([0, 1, 0, 0]), expected, 0.7).right
    assert not check_labels(np.array([0, 1, 2, -1]), expected, 0.7).right


@pytest.mark.parametrize("total", [20_001, 1_000_000])
def test_ragged_clouds_keep_their_bounds(total: int) -> None:
    sizes = [len(cloud) for cloud in ragged_clouds(BLOCKS, total)]
    assert sum(sizes) == total
    assert 200 <= min(sizes) < max(sizes) <= 20_000


@dataclass
class Logged(Contender):
    log: list[str]

    def output(self) -> np.ndarray:
        return np.array(self.entry.contender)

    def time(self, seconds: float) -> Round:
        self.log.append(self.entry.contender)
        return Round.of([1])


def test_rounds_interleave_and_leave_out_wrong_answers(tmp_path: Path) -> None:
    log: list[str] = []
    contenders = [
        Logged(Entry("", name, "fp32", 1, name == "a"), lambda got: Verdict(got != "b"), log)
        for name in "abc"
    ]
    hold_contest(contenders, 3, 1, tmp_path / "lock", lambda step: None)
    assert "".join(log) == "accaac"
    assert [each.entry.status for each in contenders] == ["right", "wrong", "right"]


def test_pointmill_meets_onnx_runtime(tmp_path: Path) -> None:
    case = Case("tiny", Reference(write_batch(OTHER_MODELS[0], list(BLOCKS), tmp_path)))
    program = Program(PROGRAM, tmp_path, "cpu", "fp32", threads=1)
    contenders = [
        case.ours(program),
        IndependentProcesses(**vars(case.ours(program))),
        case.peer("ONNX Runtime", "fp32", "onnx_cpu.OnnxCpu", 2),
        case.ours(Program(PROGRAM, tmp_path, "cpu", "fp7")),
        case.ours(Program(PROGRAM, tmp_path, "abacus", "fp32")),
        case.peer("missing", "fp32", "onnx_cpu.Missing"),
    ]
    hold_contest(contenders, 2, 0.001, tmp_path / "lock", lambda step: None)
    entries = [each.entry for each in contenders]
    assert [entry.status for entry in entries] == [*["right"] * 3, "refused", "failed", "failed"]
    assert [len(entry.rounds) for entry in entries] == [2, 2, 2, 0, 0, 0]
    assert min(entry.host_bytes for entry in entries[:3]) > 2**20


# Those need their peers, or the GPU itself, to be set up.
@pytest.mark.parametrize("part", sorted(PLANS.keys() - {"cast"} - IN_PROCESS))
def test_a_part_tells_its_contenders_apart(
    part: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # A search of the example model takes a minute.
    monkeypatch.setattr(Program, "search", lambda program, *_: (program, 1))
    monkeypatch.setattr(Program, "accuracy", lambda *_: 50)
    generator, room = PROGRAM.with_name("example_room"), tmp_path / "room.ply"
    subprocess.run([generator, room, "2000"], check=True)
    program = Program(PROGRAM, tmp_path, "cuda", "fp16")
    blocks = cut_blocks([room])[:, :20]
    setup = Setup(program, generator, [room], [room], blocks, [1000], 4, True)
    entries = [each.entry for each in PLANS[part].contenders(setup)]
    names = {(each.case, each.contender, each.precision, each.threads) for each in entries}
    assert len(names) == len(entries) > 0
