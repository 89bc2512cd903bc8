"""The examples for C and C++, built against an installed copy that has been moved."""

import os
import shlex
import subprocess

import laspy
import numpy as np
import pytest
from support import PROGRAM, ROOT, SANITIZED, predict, scores_of

EXAMPLES = ROOT / "examples/embed"
pytestmark = pytest.mark.skipif(
    SANITIZED,
    reason="a plain program cannot link with a sanitized library",
)


def run(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", PROGRAM.parent, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "moved")


def expect_scores(printed):
    points = (np.arange(50) / 64).reshape(5, 10)[:, :9]
    expected = np.concatenate([scores_of(points[:3]), scores_of(points[3:])])
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), expected, atol=5e-3)


def test_with_cmake(prefix, model, scan, tmp_path):
    build, on_cpu = tmp_path / "build", os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    flags = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    run("cmake", "-S", EXAMPLES, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    run("cmake", "--build", build)
    expect_scores(run(build / "run_batch", model))
    outputs = [tmp_path / "a.laz", tmp_path / "b.laz", tmp_path / "c.laz"]
    run(build / "label_scans", model, scan, outputs[0], scan, outputs[1], env=on_cpu)
    run(prefix / "bin/pointmill", "label", model, scan, "-o", outputs[2], env=on_cpu)
    for output in outputs:
        assert np.array_equal(laspy.read(output)["prediction"], predict(model, scan))


def test_with_pkg_config(prefix, model, tmp_path):
    [folder] = prefix.glob("lib*/**/pkgconfig")
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(folder),
        "LD_LIBRARY_PATH": str(folder.parent),
    }
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "pointmill", env=environment))
    program = tmp_path / "run_batch"
    run("cc", "-std=c99", "-pedantic", "-Werror", EXAMPLES / "run_batch.c", *flags, "-o", program)
    expect_scores(run(program, model, env=environment))


def test_the_library_exports_only_its_own_names(prefix):
    [library] = prefix.glob("lib*/**/libpointmill.so")
    names = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert "pointmill_run" in names
    assert [name for name in names if "pointmill" not in name] == []
