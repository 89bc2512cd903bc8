"""Small seeded models and clouds, and what Pointcept gives for them.

pointcept_outputs.npz came from Pointcept's unchanged models on spconv 2.3.8 for the CPU, on one
thread, with each cloud alone and no shuffling of curves. A change here needs it made again.
"""

import json
from pathlib import Path

import numpy as np
import torch

from bench.peers.point_transformer import PointTransformer
from bench.peers.spunet import SpUNet
from bench.peers.voxel_models import VoxelModel, with_seeded_weights

UNET = {"base_channels": 8, "channels": (16, 24, 16, 12), "layers": (1, 2, 1, 2), "num_classes": 0}
TRANSFORMER = {
    "enc_depths": (4, 4, 1),
    "enc_channels": (16, 32, 48),
    "enc_num_head": (2, 2, 2),
    "enc_patch_size": (32, 24, 16),
    "dec_depths": (1, 2),
    "dec_channels": (16, 32),
    "dec_num_head": (1, 1),
}
SHALLOW = TRANSFORMER | {"enc_depths": (2, 1, 1), "dec_depths": (1, 1)}
UNUSUAL = {"pre_norm": False, "qk_scale": 0.6, "qkv_bias": False, "mlp_ratio": 2}
OUTPUTS = 4
MODELS = {
    "spunet": (SpUNet, UNET | {"num_classes": OUTPUTS}, None),
    "spunet-seg_head": (SpUNet, UNET, "seg_head"),
    "spunet-encoder": (SpUNet, UNET | {"num_classes": OUTPUTS, "enc_mode": True}, None),
    "spunet-classifier": (SpUNet, UNET | {"enc_mode": True}, "cls_head"),
    "spunet-regressor": (SpUNet, UNET, "head"),
    "ptv3": (PointTransformer, TRANSFORMER, "seg_head"),
    "ptv3-rpe": (PointTransformer, SHALLOW | {"enable_rpe": True}, "seg_head"),
    "ptv3-post_norm": (
        PointTransformer,
        SHALLOW | UNUSUAL | {"order": ("hilbert-trans", "z")},
        "seg_head",
    ),
    "ptv3-joined": (PointTransformer, SHALLOW | {"enc_mode": True, "joined": True}, "seg_head"),
    "ptv3-classifier": (PointTransformer, SHALLOW | {"enc_mode": True}, "cls_head"),
    "ptv3-regressor": (PointTransformer, SHALLOW, "head"),
}
SETTINGS = "enc_patch_size", "enc_num_head", "dec_num_head", "order", "pre_norm", "qk_scale"


def make(backbone, options, head):
    return with_seeded_weights(VoxelModel(backbone(**options), head, OUTPUTS))


def save(folder, weights, options):
    torch.save(weights, folder / "model.pth")
    config = {key: options[key] for key in SETTINGS if key in options}
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "model.pth"


def cloud(count, box, corner=0, seed=0):
    """Features and cells in random order. Two of the cells are the box's opposite corners."""
    random = np.random.RandomState([seed, count])
    last = np.prod(box) - 1
    cells = random.permutation(np.r_[0, last, 1 + random.permutation(max(last - 1, 0))][:count])
    grid_coord = np.stack(np.unravel_index(cells, box), 1) + corner
    return random.uniform(-1, 1, (count, 6)).astype(np.float32), grid_coord


# They overlap. The first ends in a partial patch, and its largest coordinate, 15, takes Pointcept a
# fifth bit. The second is smaller than a patch, the third is two whole ones, and the last is long.
CLOUDS = [
    cloud(301, (16, 12, 5)),
    cloud(19, (5, 4, 4), (1, 2, 1)),
    cloud(64, (7, 5, 6)),
    cloud(90, (3, 60, 3), (2, 230, 0)),
]


def pointcepts(name):
    with np.load(Path(__file__).with_name("pointcept_outputs.npz")) as outputs:
        return outputs[name]
