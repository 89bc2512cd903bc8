"""Machines whose NVIDIA software is missing, old or broken, with a mock driver."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import ROOT, call, failure

MOCK = Path(__file__).with_name("mock_driver.c")
SOUND = {"VERSION": 13000, "STARTING": 0, "OPENING": 0, "MAJOR": 8}


def machine(folder, lacking=(), **figures):
    declared = (ROOT / "src/backend/cuda/runtime/driver.h").read_text()
    others = set(re.findall(r'"(cu\w+)"', declared)) - {*re.findall(r"cu\w+", MOCK.read_text())}
    (folder / "others.c").write_text(
        "".join(f"int {name}(void) {{ return 999; }}\n" for name in others - set(lacking))
    )
    defines = [f"-D{name}={value}" for name, value in (SOUND | figures).items()]
    words = "cc", "-shared", "-fPIC", *defines, MOCK, "others.c", "-o", "libcuda.so.1"
    subprocess.run(words, cwd=folder, check=True)
    return os.environ | {"LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


def expect_remedy(model, scan, environment, remedy):
    words = "label", model, scan, "-o", scan.with_name("out.ply"), "--device"
    assert remedy in failure(*words, "cuda", env=environment)
    assert not scan.with_name("out.ply").exists()
    note = call(*words, "auto", env=environment).stderr
    assert "no GPU is used" in note
    assert remedy in note


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ({"lacking": ["cuLaunchKernelEx"]}, "update to CUDA 12"),
        ({"VERSION": 11080}, "for CUDA 11.8; update it"),
        ({"STARTING": 100}, "CUDA_VISIBLE_DEVICES"),
        ({"STARTING": 34}, "stub"),
        ({"STARTING": 803}, "reboot"),
        ({"STARTING": 999}, "nvidia-smi"),
        ({"OPENING": 2}, "free some GPU memory"),
        ({"OPENING": 46}, "another process"),
        ({"MAJOR": 7}, "sm_80 or later"),
    ],
)
def test_a_driver_that_cannot_serve(model, scan, tmp_path, fault, remedy):
    expect_remedy(model, scan, machine(tmp_path, **fault), remedy)


def test_no_compiler(model, scan, tmp_path):
    environment = machine(tmp_path) | {"POINTMILL_NVRTC": str(tmp_path / "absent.so")}
    expect_remedy(model, scan, environment, "pointmill[cuda]")


def test_a_card_that_is_newer_than_the_compiler(model, scan, tmp_path):
    environment = machine(tmp_path, MAJOR=30)
    error = failure("bench", model, "--device", "cuda", env=environment)
    if "was not found" in error and not os.environ.get("POINTMILL_REQUIRE_NVRTC"):
        pytest.skip(error)
    expect_remedy(model, scan, environment, "does not know sm_300")
