"""A generated room of voxels, whose surfaces are as dense as those of a scan at 2 cm."""

import numpy as np

VOXEL_METRES = 0.02
SAMPLES_PER_VOXEL, ROUGHNESS = 3.5, 0.12  # The second is in voxels.
TURN, TILT = 0.2, 0.015  # No scan is aligned with its grid.


def box_surface(size: np.ndarray, random: np.random.Generator) -> np.ndarray:
    faces = []
    for axis in range(3):
        count = int(2 * SAMPLES_PER_VOXEL * size.prod() / size[axis])
        points = random.random((count, 3))
        points[:, axis] = points[:, axis].round()
        faces.append(points * size)
    return np.concatenate(faces)


def make_scene(voxels: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Features [voxels, 6] (position and colour) and coordinates [voxels, 3], in random order."""
    random = np.random.default_rng(seed)
    room = np.array([1.5, 1.1, 0.8]) * (np.sqrt(voxels / 8.5) + 2)
    parts = [box_surface(room, random)]
    for _ in range(12):  # Furniture.
        size = room * random.uniform(0.05, 0.3, 3)
        parts.append(box_surface(size, random) + (room - size) * random.random(3) * (1, 1, 0))
    colours = np.repeat(random.random((len(parts), 3)), [len(each) for each in parts], axis=0)
    points = np.concatenate(parts)
    points += random.normal(0, ROUGHNESS, points.shape)
    points = points @ np.array([[1, TURN, TILT], [-TURN, 1, TILT], [-TILT, -TILT, 1]])
    points -= points.min(0)
    grid = points.astype(np.int32)
    # They come in order of x, so the surplus is one end of the room.
    _, first = np.unique(np.ravel_multi_index(tuple(grid.T), grid.max(0) + 1), return_index=True)
    assert len(first) >= voxels
    kept = random.permutation(first[:voxels])
    positions = (points[kept] - points[kept].max(0) * (0.5, 0.5, 0)) * VOXEL_METRES
    shades = np.clip(colours[kept] + random.normal(0, 0.05, (voxels, 3)), 0, 1)
    return np.hstack([positions, shades]).astype(np.float32), grid[kept]
