"""Whether a contender's output is close enough to FP32 for its time to count."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

TOLERANCE = {"fp32": 1e-3, "tf32": 2e-2, "fp16": 2e-2, "bf16": 1e-1, "int8": 1e-1, "fp8": 2e-1}
EQUAL_LABELS_WITH_SAME_DRAWS = 0.99
EQUAL_LABELS_WITH_OTHER_DRAWS = 0.93


@dataclass(frozen=True)
class Verdict:
    right: bool
    error: float | None = None
    equal_labels: float | None = None


def check_scores(
    scores: np.ndarray, offset: np.ndarray, expected: Mapping[int, np.ndarray], precision: str
) -> Verdict:
    """Compares the clouds that `expected` has. The worst one decides."""
    shape = (offset[-1], next(iter(expected.values())).shape[1])
    if scores.shape != shape or not np.isfinite(scores).all():
        return Verdict(False)
    clouds = np.split(scores, offset[:-1])
    # Against the variation, not the size: an untrained model's scores are all nearly equal.
    error = max(
        float(np.linalg.norm(clouds[index] - right) / np.linalg.norm(right - right.mean()))
        for index, right in expected.items()
    )
    equal = [clouds[index].argmax(1) == right.argmax(1) for index, right in expected.items()]
    return Verdict(error <= TOLERANCE[precision], error, float(np.concatenate(equal).mean()))


def check_labels(labels: np.ndarray, expected: np.ndarray, least: float) -> Verdict:
    if labels.shape != expected.shape or (labels < 0).any():
        return Verdict(False)
    equal = float((labels == expected).mean())
    return Verdict(equal >= least, equal_labels=equal)
