"""Voxel recipes through the package. tests/cli/test_voxel_recipes.py checks their numbers."""

import json

import numpy as np
import pytest
from support import labelled
from voxel_scans import box_room, save_scan, save_voxel_model

import pointmill

pytestmark = pytest.mark.filterwarnings("ignore::pointmill.ResultWarning")


def test_labels_equal_the_commands(tmp_path):
    model = save_voxel_model(tmp_path / "model.onnx", 6, 4)
    scan = save_scan(tmp_path / "room.npz", box_room())
    recipe = json.dumps({"extends": "default", "grid": {"size": 0.2}})
    engine = pointmill.load(model, device="cpu")
    labels = engine.label(scan, recipe, fragments=True)
    fields = labelled(model, scan, "--recipe", recipe, "--fragments")
    np.testing.assert_array_equal(labels.confidence, fields["confidence"])
    assert [each.name for each in labels.classes] == ["0", "1", "2", "3"]
    assert labels.seconds.network > 0
    [report] = engine.label_files(scan, tmp_path / "out", "pointcept")
    assert report.seconds.writing > 0
