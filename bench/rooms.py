"""Reads rooms, and cuts them into the blocks of the published S3DIS procedure."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

WINDOW, STRIDE, BLOCK = 1.0, 0.5, 4096
# Published as 0.001, which puts millimetre data exactly on the edge, where rounding decides.
MARGIN = 0.0015
PLY_TYPES = {"uchar": "u1", "short": "<i2", "int": "<i4", "float": "<f4", "double": "<f8"}


def read_ply(path: Path) -> np.ndarray:
    """Reads only binary little-endian files that hold nothing but points."""
    with path.open("rb") as file:
        header = []
        while (line := file.readline()) and line.strip() != b"end_header":
            header.append(line.decode(errors="replace").split())
        fields = [words[1:] for words in header if words[:1] == ["property"]]
        counts = [int(words[2]) for words in header if words[:1] == ["element"]]
        binary = ["format", "binary_little_endian", "1.0"] in header
        if not binary or len(counts) != 1 or any(words[0] not in PLY_TYPES for words in fields):
            raise ValueError(f"{path} is not a binary little-endian PLY file of points alone")
        points = np.fromfile(file, [(name, PLY_TYPES[kind]) for kind, name in fields])
    if len(points) != counts[0]:
        raise ValueError(f"{path} has {len(points)} points, but its header says {counts[0]}")
    return points


def starts(extent: float) -> list[float]:
    """Window starts along one axis; the last window slides back to end at the wall."""
    count = max(1, int(np.ceil((extent - WINDOW) / STRIDE)) + 1)
    return [min(i * STRIDE + WINDOW, extent) - WINDOW for i in range(count)]


def windows(
    room: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each window: point indices [blocks, 4096] and features [blocks, 4096, 9]."""
    xyz = np.stack([room[name] for name in "xyz"], axis=1).astype(np.float64)
    xyz -= xyz.min(axis=0)
    extent = xyz.max(axis=0)
    colour = np.stack([room[name] for name in ("red", "green", "blue")], axis=1) / 255
    table = np.concatenate([xyz, colour, xyz / extent], axis=1).astype(np.float32)
    for y in starts(extent[1]):
        band = np.flatnonzero(abs(xyz[:, 1] - y - WINDOW / 2) <= WINDOW / 2 + MARGIN)
        band_x = xyz[band, 0]
        for x in starts(extent[0]):
            members = band[abs(band_x - x - WINDOW / 2) <= WINDOW / 2 + MARGIN]
            if not len(members):
                continue
            short = -len(members) % BLOCK
            repeats = random.choice(members, short, replace=short > len(members))
            index = random.permutation(np.concatenate([members, repeats])).reshape(-1, BLOCK)
            features = table.take(index, axis=0)
            features[..., 0] -= x + WINDOW / 2
            features[..., 1] -= y + WINDOW / 2
            yield index, features


def cut_blocks(paths: Sequence[Path]) -> np.ndarray:
    """[blocks, 4096, 9]: what the network sees in one pass over the rooms."""
    random = np.random.default_rng(0)
    return np.concatenate(
        [features for path in paths for _, features in windows(read_ply(path), random)]
    )
