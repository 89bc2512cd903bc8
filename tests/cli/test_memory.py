"""Scans that are larger than --memory."""

import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, SANITIZED, call, command, failure, room, save_ply

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer takes memory of its own")

RECIPE = """{"features": ["centred_x", "centred_y", "z", "red", "green", "blue", "scaled_x",
    "scaled_y", "scaled_z"], "tiling": {"window": 1, "stride": 1, "margin": 0.01, "chunk": 512},
    "classes": ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m"]}"""


@pytest.fixture(scope="module")
def hall(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """In random order, with lost points, and with wide rows, so that few points fill memory."""
    few = room(800_000)
    points = np.zeros(len(few), [*few.dtype.descr, *((f"extra{n}", "f8") for n in range(32))])
    points[list(few.dtype.names)] = few
    points["x"] *= 4
    points["y"] *= 8
    points["z"][::997] = np.nan
    folder = tmp_path_factory.mktemp("hall")
    (folder / "recipe.json").write_text(RECIPE)
    return save_ply(folder / "hall.ply", points)


def flags_for(hall: Path) -> tuple[object, ...]:
    return "--recipe", hall.with_name("recipe.json"), "--threads", 1


def least_megabytes(*words: object) -> int:
    message = failure(*words, "--memory", "1M")
    found = re.search(r"1 MB is too little memory to .*; --memory (\d+)M would do", message)
    assert found, message
    return int(found[1])


def measure(*words: object) -> tuple[str, int]:
    """What it prints, and its peak. A child of pytest itself would start with pytest's size."""
    launcher = [sys.executable, "-IS", str(ROOT / "bench/launch.py")]
    result = subprocess.run(launcher + command(*words), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    printed, _, figures = result.stdout.rstrip().rpartition("\n")
    return printed, int(figures.split()[1])


@pytest.mark.parametrize("job", ["label", "eval", "inspect"])
def test_the_least_limit_holds_and_changes_no_byte(
    model: Path, hall: Path, tmp_path: Path, job: str
) -> None:
    output = tmp_path / "labelled.ply"
    words = {
        "label": ("label", model, hall, *flags_for(hall), "-o", output),
        "eval": ("eval", model, hall, *flags_for(hall), "--json"),
        "inspect": ("inspect", hall, "--threads", 1, "--json"),
    }[job]
    limit = least_megabytes(*words)
    assert not output.exists()
    results, peaks = [], []
    for flags in ("--memory", f"{limit}M"), ("--memory", "4G"):
        printed, peak = measure(*words, *flags)
        results.append(output.read_bytes() if job == "label" else printed)
        peaks.append(peak)
        output.unlink(missing_ok=True)
    assert peaks[0] <= limit * 10**6 < peaks[1]
    same = results[0] == results[1]  # pytest would take minutes to describe a difference.
    assert same


def test_a_crowded_window_fits_or_is_refused(model: Path, hall: Path, tmp_path: Path) -> None:
    points = room(1_000_000)
    points["x"] /= 4
    points["y"] /= 4
    scan = save_ply(tmp_path / "crowded.ply", points)
    words = "label", model, scan, *flags_for(hall), "-o", tmp_path / "out.npy"
    assert "pass over 1000000 points at once" in failure(*words, "--memory", "100M")
    limit = least_megabytes(*words)
    assert measure(*words, "--memory", f"{limit}M")[1] <= limit * 10**6


def test_trouble_with_the_temporary_folder_is_named(
    model: Path, hall: Path, tmp_path: Path
) -> None:
    def fill_disk() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    words = "eval", model, hall, *flags_for(hall), "--memory", "150M", "--temp-dir"
    message = failure(*words, tmp_path, preexec_fn=fill_disk)
    assert re.search(f"temporary file of .* MB in '{tmp_path}': File too large", message)
    assert "No such file" in failure(*words, tmp_path / "absent")
    call(*words, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_default_minds_a_limit_on_data(model: Path, hall: Path, tmp_path: Path) -> None:
    def limit_data() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (220 * 10**6,) * 2)

    message = failure("eval", model, hall, *flags_for(hall), preexec_fn=limit_data)
    found = re.search(r"([\d.]+) MB is too little memory", message)
    assert found, message
    assert 80 < float(found[1]) < 130


@pytest.mark.parametrize("size", ["2", "G", "-1G", "0M", "2X", "nanG", "2 G"])
def test_a_size_needs_a_number_and_a_unit(scan: Path, size: str) -> None:
    assert "such as 500M or 2G" in failure("inspect", scan, f"--memory={size}", code=2)
