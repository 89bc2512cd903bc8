"""Runs clang-tidy on all cores, over the project's files in build/compile_commands.json.

Usage: tidy.py CLANG_TIDY [FILE_OR_FOLDER...]   Only what is named is checked.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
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


def shows(source: Path, wanted: Path) -> bool:
    """A header is checked through the source file of its name, or else those that include it."""
    if wanted.suffix != ".h":
        return source.is_relative_to(wanted)
    if (own := wanted.with_suffix(".cpp")).exists():
        return source == own
    return f'{wanted.parent.name}/{wanted.name}"' in source.read_text()


def tidy(program: str, command_line: str, sources: list[Path]) -> bool:
    words = shlex.split(NOT_FOR_CLANG.sub("", command_line))
    with tempfile.NamedTemporaryFile("w", suffix=".cxx") as group:
        group.writelines(f'#include "{source}"\n' for source in sources)
        group.flush()
        command = [program, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", group.name, "--"]
        command += words[1 : words.index("-o")]
        result = subprocess.run(command, cwd=ROOT / "build", capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(program: str, names: list[str]) -> int:
    wanted = [Path(name).resolve() for name in names]
    groups = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        sources = [
            source
            for source in sources_of(Path(entry["file"]))
            if any(source.is_relative_to(ROOT / name) for name in FOLDERS)
            and any(shows(source, path) for path in wanted)
        ]
        if sources:
            groups.append((entry["command"], sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda group: tidy(program, *group), groups))
    print(f"clang-tidy: {clean} of {len(groups)} groups of files are clean")
    return 0 if (groups or not names) and clean == len(groups) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
