"""Fuzzes the readers of tests/fuzz/readers.cpp, and lists the kinds of fault that it finds.

The seeds are the small files that the tests write, and those in tests/fuzz/inputs.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build-fuzz"
MOST_BYTES = 1 << 15
ENGINE_HEADER, ENGINE_CHECKSUM = 24, 32

READERS_BY_ENDING = {
    ".onnx": "onnx cast",
    ".engine": "engine",
    ".pth .pt .t7 .ckpt .safetensors": "checkpoint pickle",
    ".npy .npz": "npy",
    ".ply": "ply",
    ".pcd": "pcd",
    ".las": "las",
    ".txt .csv .tsv .xyz .xyzn .xyzrgb .pts .asc": "text",
    ".obj .off .stl": "mesh",
    ".py": "config",
}
READERS_BY_JSON_KEY = {
    b'"features"': "recipe",
    b'"extends"': "recipe",
    b'"pointmill_plan"': "plan",
    b'"conversions"': "profile",
    b'"polygraphy_class"': "samples",
}
READERS = sorted(
    {*" ".join([*READERS_BY_ENDING.values(), *READERS_BY_JSON_KEY.values()]).split(), "targets"}
)


def seeds_in(file: Path) -> Iterator[tuple[str, bytes]]:
    if not file.is_file() or file.stat().st_size > 1 << 22:
        return
    data = file.read_bytes()
    names = [name for ends, name in READERS_BY_ENDING.items() if file.suffix in ends.split()]
    if file.suffix == ".json":
        names = [name for key, name in READERS_BY_JSON_KEY.items() if key in data] or ["targets"]
    for reader in " ".join(names).split():
        if reader == "engine":
            yield reader, data[ENGINE_HEADER:-ENGINE_CHECKSUM]
        elif reader != "pickle":
            yield reader, data
        elif zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                pickles = [name for name in archive.namelist() if name.endswith("data.pkl")]
                yield from ((reader, archive.read(name)) for name in pickles)


def gather_seeds(folder: Path) -> None:
    for file in folder.rglob("*"):
        try:
            seeds = [(reader, data) for reader, data in seeds_in(file) if len(data) <= MOST_BYTES]
        except (zipfile.BadZipFile, OSError):
            continue  # Tests damage files on purpose.
        for reader, data in seeds:
            (corpus(reader) / hashlib.sha1(data).hexdigest()).write_bytes(data)


def corpus(reader: str) -> Path:
    folder = BUILD / "corpus" / reader
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_fuzzer(reader: str, *words: object) -> str:
    limits = "-timeout=10", "-malloc_limit_mb=1000", "-rss_limit_mb=3000"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        environment = {**os.environ, "POINTMILL_FUZZ": reader, "TMPDIR": scratch}
        command = [str(word) for word in (BUILD / "pointmill_fuzz", *limits, *words)]
        result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True)
    return result.stderr.decode(errors="replace")


def kind_of_fault(log: str) -> str | None:
    what = re.search(r"runtime error: [a-z -]+|what\(\): .{,60}|Assertion .*|ERROR: \D+", log)
    where = re.search(r"(src/[\w/]+\.(cpp|h):\d+)", log[what.end() :]) if what else None
    return what and f"{what[0].strip()} at {where[1] if where else 'no line of ours'}"


def fuzz(reader: str, seconds: int) -> bool:
    found, kept = BUILD / "faults" / reader, ROOT / "tests/fuzz/inputs" / reader
    found.mkdir(parents=True, exist_ok=True)
    known, report = set(found.iterdir()), reader
    if seconds > 0:
        log = run_fuzzer(
            reader,
            *("-fork=1", "-ignore_crashes=1", "-ignore_timeouts=1", "-ignore_ooms=1"),
            f"-max_total_time={seconds}",
            f"-max_len={MOST_BYTES}",
            f"-artifact_prefix={found}/",
            corpus(reader),
            *([kept] if kept.exists() else []),
        )
        report += ": " + (re.findall(r"^#\d+: cov.*", log, re.MULTILINE) or [log[-500:]])[-1]
    kinds: dict[str, Path] = {}
    for file in sorted(found.iterdir(), key=lambda file: file.stat().st_size):
        kind = kind_of_fault(run_fuzzer(reader, file))
        if kind is None and file not in known:
            kind = "it does not repeat by itself"
        if not kind or kinds.setdefault(kind, file) != file:
            file.unlink()
    print(report, *(f"  {kind}\n    {file}" for kind, file in kinds.items()), sep="\n", flush=True)
    return not kinds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("readers", nargs="*", help=f"of {', '.join(READERS)}; by default all")
    add("--seconds", type=int, default=600, help="for each; 0 only tries the known faults again")
    add("--seeds", type=Path, help="the folder that pytest had as --basetemp")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if unknown := set(arguments.readers) - set(READERS):
        parser.error(f"no reader is {min(unknown)}")
    if arguments.seeds:
        gather_seeds(arguments.seeds)
        gather_seeds(ROOT / "tests/engine")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        readers = arguments.readers or READERS
        clean = list(pool.map(lambda reader: fuzz(reader, arguments.seconds), readers))
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
