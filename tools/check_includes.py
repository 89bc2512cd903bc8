"""Checks that includes point down the project's layers, and keep each library in its folder.

Usage: check_includes.py [ROOT]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Top first. A folder may include itself, the folders that it lies in, and the layers below it.
LAYERS = [
    ["src/api"],
    ["src/cast", "src/study"],
    ["src/precision"],
    ["src/scan"],
    ["src/engine"],
    ["src/import"],
    ["src/families"],
    ["src/interpreter"],
    ["src/backend/cpu", "src/backend/cuda", "src/backend/reference"],
    ["src/backend"],
    ["src/program"],
    ["src/recipe", "src/onnx"],
    ["src/formats"],
    ["src/batch"],
    ["src/numerics"],
    ["src/base"],
    ["include"],
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
CLIENTS = ["cli", "python", "examples"]  # They see the library as its users do.

# By the first part of the header's path. None allows every folder but the public headers.
LIBRARIES = {
    "fmt": None,
    "nlohmann": None,
    "CLI": "cli",
    "dlpack": "python",
    "nanobind": "python",
    "hwy": "src/backend/cpu",
    "protozero": "src/onnx",
    "sanitizer": "src/base",
    "xxhash.h": "src/base",
    "E57Format.h": "src/formats",
    "xercesc": "src/formats",
    "zlib.h": "src/formats",
}
SYSTEM_FOLDERS = {"sys", "linux"}
# The CUDA back end declares what it calls, so that it builds without the toolkit.
TOOLKIT = re.compile(r"(cuda|cublas|cudnn|nvrtc)\w*\.h")

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')
SUFFIXES = {".c", ".cpp", ".cuh", ".h"}


def folder_of(path: Path) -> str | None:
    """The innermost listed folder that holds the path."""
    names = (parent.as_posix() for parent in path.parents)
    return next((name for name in names if name in DEPTH or name in CLIENTS), None)


def resolve(root: Path, source: Path, header: str, quoted: bool) -> Path | None:
    """The project's file that an include names."""
    beside = [source.parent] if quoted else []
    for base in [*beside, Path("include"), Path("src"), Path()]:
        if (root / base / header).is_file():
            return Path(os.path.normpath(base / header))
    return None


def project_fault(folder: str, target: str | None) -> str | None:
    if target in (folder, "include"):
        return None
    if folder in CLIENTS:
        return f"{folder} may use include/pointmill only"
    if target not in DEPTH or DEPTH[target] <= DEPTH[folder]:
        return f"{target or 'that folder'} is not below {folder}"
    return None


def library_fault(folder: str, header: str) -> str | None:
    library, slash, _ = header.partition("/")
    if TOOLKIT.fullmatch(header):
        return "the build must not need the CUDA toolkit"
    if library in SYSTEM_FOLDERS or (not slash and library not in LIBRARIES):
        return None
    if library not in LIBRARIES:
        return "it is neither a file of the project nor a library in tools/check_includes.py"
    if folder == "include":
        return "no library may show in a public header"
    if LIBRARIES[library] not in (None, folder):
        return f"{library} belongs to {LIBRARIES[library]}"
    return None


def file_faults(root: Path, source: Path) -> Iterator[str]:
    folder = folder_of(source)
    if folder is None:
        yield f"{source}: its folder has no layer; give it one in tools/check_includes.py"
        return
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[2]
        target = resolve(root, source, header, quoted=match[1] == '"')
        fault = (
            project_fault(folder, folder_of(target)) if target else library_fault(folder, header)
        )
        if fault:
            yield f"{source}:{number}: cannot include {header}: {fault}"


def faults(root: Path) -> Iterator[str]:
    for top in ["include", "src", *CLIENTS]:
        for path in sorted((root / top).rglob("*")):
            if path.suffix in SUFFIXES:
                yield from file_faults(root, path.relative_to(root))


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    sys.exit("\n".join(found) or 0)
