"""The docs' examples. Those for Ray run in test_ray.py."""

import importlib
import json
from pathlib import Path

import pytest
from frameworks import need, need_gpu
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::pointmill.ResultWarning")


def test_no_page_is_missed():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    found = {page.name for page in pages if "```python" in page.read_text()}
    assert found == {"README.md", "python.md", "batches.md", "clusters.md", "networks.md"}


def test_readme(run_page):
    assert len(run_page("README.md")["labels"]) == 2000


def test_python(run_page):
    need("torch")
    assert run_page("docs/python.md")["scores"].shape[-1] == 13
    assert Path("labelled/2000.laz").exists()


def test_python_on_cuda(run_page):
    need_gpu("torch")
    assert run_page("docs/python.md", ["python cuda"])["scores"].is_cuda


def test_batches(run_page, capsys):
    torch = need("torch")
    names = run_page("docs/batches.md")
    assert f"```text\n{capsys.readouterr().out}```" in (ROOT / "docs/batches.md").read_text()
    for sample in names["samples"]:
        written = json.loads(Path(f"results/{sample['name']}.json").read_text())
        expected = names["network"].eval()(sample["feat"][None])[0]
        torch.testing.assert_close(torch.tensor(written["position"]), expected, atol=1e-3, rtol=0)


def test_networks(run_page):
    torch, nets = need("torch"), importlib.import_module("torch_networks")
    names = run_page("docs/networks.md")
    cloud, xyz, layers = names["cloud"], names["xyz"], names["layers"]
    centres = xyz[nets.farthest(xyz, 64)]
    ball = nets.ball(xyz, centres, 0.3, 16)
    x = layers["local"](torch.cat([xyz[ball] - centres[:, None], cloud[ball]], 2))
    x = nets.interpolate(layers["norm"].eval()(x.mT).relu().amax(2), centres, xyz)
    expected = layers["head"](torch.cat([cloud, x], 1))
    torch.testing.assert_close(names["scores"], expected, atol=2e-3, rtol=0)
