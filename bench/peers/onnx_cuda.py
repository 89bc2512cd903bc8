"""ONNX Runtime's CUDA provider on one cloud, in a CUDA graph. PyTorch lends it a stream."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch

from bench.batches import Batch
from bench.contest import turn
from bench.peers.gpu_calls import time_calls
from bench.results import Round


class OnnxCuda:
    def __init__(self, batch: Batch, lock: Path) -> None:
        stream = torch.cuda.Stream()
        torch.cuda.set_stream(stream)
        session = batch.model.session(
            1, batch.points, user_compute_stream=str(stream.cuda_stream), enable_cuda_graph="1"
        )
        self.session = session.inner
        if "CUDAExecutionProvider" not in self.session.get_providers():
            raise RuntimeError("ONNX Runtime fell back to the CPU")
        self.points = onnxruntime.OrtValue.ortvalue_from_numpy(batch.arranged(), "cuda")
        self.binding = self.session.io_binding()
        self.binding.bind_ortvalue_input(session.input, self.points)
        self.binding.bind_output(session.output, "cuda")
        self.options = onnxruntime.RunOptions()
        self.options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        with turn(lock):
            for _ in range(3):
                self.call()
            stream.synchronize()

    def call(self) -> None:
        self.session.run_with_iobinding(self.binding, self.options)

    def output(self) -> np.ndarray:
        return np.asarray(self.binding.copy_outputs_to_cpu()[0][0])

    def time(self, seconds: float) -> Round:
        return time_calls(self.call, seconds)
