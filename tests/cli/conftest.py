from pathlib import Path

import pytest
from support import room, save_model, save_ply


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return save_model(tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture
def scan(tmp_path: Path) -> Path:
    return save_ply(tmp_path / "room.ply", room())
