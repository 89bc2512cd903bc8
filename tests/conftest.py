import os
import sys
from pathlib import Path

import pytest
from support import PROGRAM, room, save_model, save_ply

# `make python` puts the package there. The processes that tests start need it too.
SITE = str(PROGRAM.parent / "site")
sys.path.insert(0, SITE)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SITE, os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return save_model(tmp_path_factory.mktemp("model") / "model.onnx")


@pytest.fixture
def scan(tmp_path: Path) -> Path:
    return save_ply(tmp_path / "room.ply", room())
