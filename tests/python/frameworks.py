"""The frameworks whose arrays go in and out, and what a test does without one."""

import importlib
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import pointmill

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def need(name, variable="POINTMILL_REQUIRE_FRAMEWORKS"):
    return importlib.import_module(name) if os.environ.get(variable) else pytest.importorskip(name)


def need_gpu(name):
    if not os.environ.get("POINTMILL_REQUIRE_GPU") and not os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs a GPU")
    return need(name, "POINTMILL_REQUIRE_GPU")


@dataclass
class Framework:
    module: object
    device: str

    @property
    def name(self):
        return self.module.__name__

    def put(self, array, dtype=None):
        array = np.asarray(array)
        if self.name == "torch":
            return self.module.tensor(array).to(self.device, dtype and getattr(self.module, dtype))
        if self.name == "jax":
            device = self.module.devices("gpu" if self.device == "cuda" else "cpu")[0]
            return self.module.device_put(array.astype(dtype or array.dtype), device)
        return self.module.asarray(array.astype(dtype or array.dtype))

    def get(self, array):
        """It must be of this framework and on its device."""
        like = self.put([1.0])
        assert type(array) is type(like)
        assert array.__dlpack_device__() == like.__dlpack_device__()
        if self.name == "torch":
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)

    def load(self, model, **options):
        return pointmill.load(model, device=self.device, precision="fp32", **options)


@pytest.fixture(params=["numpy", "torch", "jax", "torch-cuda", "cupy-cuda", "jax-cuda"])
def framework(request):
    name, _, device = request.param.partition("-")
    return Framework((need_gpu if device else need)(name), device or "cpu")


def python(code, *arguments, **options):
    """Runs it in a process of its own."""
    words = [sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(words, capture_output=True, text=True, timeout=280, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result
