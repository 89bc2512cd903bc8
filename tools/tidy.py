"""Runs clang-tidy on all cores, over the project's files in build/compile_commands.json.

Usage: tidy.py CLANG_TIDY [FILE_OR_FOLDER...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ["bench", "cli", "examples", "src", "tests"]
# Clang cannot read GCC's precompiled header, and without it a missing include shows.
PRECOMPILED = re.compile(r"-include (\"[^\"]*cmake_pch\.hxx\"|\S*cmake_pch\.hxx)|-Werror\b(?!=)")


def tidy(program: str, entry: dict[str, str]) -> bool:
    options = shlex.split(PRECOMPILED.sub("", entry["command"]))[1:]
    options.remove(entry["file"])
    command = [program, "--quiet", entry["file"], "--", *options]
    result = subprocess.run(command, cwd=entry["directory"], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(program: str, names: list[str]) -> int:
    wanted = [Path(name).resolve() for name in names] or [ROOT / name for name in FOLDERS]
    entries = [
        entry
        for entry in json.loads((ROOT / "build/compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path) for path in wanted)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda entry: tidy(program, entry), entries))
    print(f"clang-tidy: {clean} of {len(entries)} files are clean")
    return 0 if entries and clean == len(entries) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
