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
FOLDERS = ["bench", "cli", "examples", "python", "src", "tests"]
# Clang cannot read GCC's precompiled header.
NOT_FOR_CLANG = re.compile(
    r'-include ("[^"]*|\S*)cmake_pch\.hxx"?|-Werror\b(?!=)|-Winvalid-pch|-O1\b'
    r"|-Wno-subobject-linkage"
)
MEMBER = re.compile(r'^#include "(.+\.cpp)"', re.MULTILINE)


def sources_of(file: Path) -> list[Path]:
    """The files that CMake compiles as one, or else the file itself."""
    names = MEMBER.findall(file.read_text()) if file.parent.name == "Unity" else [file]
    return [Path(name).resolve() for name in names]


def tidy(program: str, entry: dict[str, str]) -> bool:
    words = shlex.split(NOT_FOR_CLANG.sub("", entry["command"]))
    command = [program, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", entry["file"], "--"]
    command += words[1 : words.index("-o")]
    result = subprocess.run(command, cwd=ROOT / "build", capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(program: str, names: list[str]) -> int:
    wanted = [Path(name).resolve() for name in names] or [ROOT / name for name in FOLDERS]
    entries = [
        entry
        for entry in json.loads((ROOT / "build/compile_commands.json").read_text())
        if any(
            source.is_relative_to(path)
            for source in sources_of(Path(entry["file"]))
            for path in wanted
        )
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda entry: tidy(program, entry), entries))
    print(f"clang-tidy: {clean} of {len(entries)} groups of files are clean")
    return 0 if entries and clean == len(entries) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
