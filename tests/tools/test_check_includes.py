import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "tools/check_includes.py"
HEADERS = [
    "include/pointmill/engine.h",
    "src/base/fail.h",
    "src/backend/backend.h",
    "src/backend/cpu/cpu.h",
    "src/engine/build.h",
    "src/onnx/model.h",
]


def check(root: Path, source: str, include: str) -> subprocess.CompletedProcess[str]:
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / source).write_text(f"#include {include}\n")
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("src/engine/a.cpp", '"backend/cpu/cpu.h"'),
        ("src/backend/cpu/a.cpp", '"backend/backend.h"'),
        ("src/backend/cpu/a.cpp", "<hwy/highway.h>"),
        ("src/base/a.cpp", '"pointmill/engine.h"'),
        ("src/base/a.cpp", "<sys/mman.h>"),
        ("cli/a.cpp", "<fmt/core.h>"),
    ],
)
def test_allows(tmp_path: Path, source: str, include: str) -> None:
    result = check(tmp_path, source, include)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("source", "include", "reason"),
    [
        ("src/base/a.cpp", '"engine/build.h"', "not below"),
        ("src/base/a.cpp", "<engine/build.h>", "not below"),
        ("src/base/a.cpp", '"../engine/build.h"', "not below"),
        ("src/recipe/a.cpp", '"onnx/model.h"', "not below"),
        ("src/backend/cuda/device/a.cuh", '"backend/cpu/cpu.h"', "not below"),
        ("src/backend/a.cpp", '"backend/cpu/cpu.h"', "not below"),
        ("include/pointmill/a.h", '"base/fail.h"', "not below"),
        ("include/pointmill/a.h", "<fmt/core.h>", "public header"),
        ("cli/a.cpp", '"base/fail.h"', "include/pointmill only"),
        ("src/scan/a.cpp", "<hwy/highway.h>", "belongs to src/backend/cpu"),
        ("src/scan/a.cpp", "<boost/any.hpp>", "nor a library"),
        ("src/backend/cuda/a.cpp", "<nvrtc.h>", "toolkit"),
        ("src/unheard_of/a.cpp", "<vector>", "no layer"),
    ],
)
def test_refuses(tmp_path: Path, source: str, include: str, reason: str) -> None:
    result = check(tmp_path, source, include)
    assert result.returncode == 1
    assert source in result.stderr
    assert reason in result.stderr
