"""The ways in which PyTorch is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    name: str
    graph: bool = True
    compiled: bool = True
    by_hand: bool = False
    max_autotune: bool = False


EAGER = Form("PyTorch eager", graph=False, compiled=False)
GRAPH = Form("PyTorch CUDA graph", compiled=False)
COMPILED = Form("torch.compile")
BY_HAND = Form("PyTorch by hand", by_hand=True)
TUNED = Form("torch.compile, max-autotune", max_autotune=True)
TUNED_BY_HAND = Form("PyTorch by hand, max-autotune", by_hand=True, max_autotune=True)
