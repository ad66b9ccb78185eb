import pytest
import torch
from torch import nn

from nadirlab.models.targets import Targets

BLOCKS = "nadirlab.models.blocks"
MODULES = {
    "swin": {"_target_": f"{BLOCKS}.SwinPair", "at": ["p5.units"]},
    "cbam": {"_target_": f"{BLOCKS}.CBAM", "at": ["p5.after"]},
    "kan": {"_target_": f"{BLOCKS}.KANConv", "at": ["p2.unit_conv1", "p2.unit_conv2"]},
    "rfa": {"_target_": f"{BLOCKS}.RFAConv", "at": ["p3.unit_conv2"]},
    "mlca": {"_target_": f"{BLOCKS}.MLCA", "at": ["top_down4.unit_after", "top_down3.unit_after"]},
    "se": {"_target_": f"{BLOCKS}.SE", "at": "p5.after"},
    "eca": {"_target_": f"{BLOCKS}.ECA", "at": "p5.after"},
    "coordinate": {"_target_": f"{BLOCKS}.CoordinateAttention", "at": "p5.after"},
}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def spec():
    """spec("yolov5", "swin", own={...}) describes a model with those modules."""

    def describe(family, *names, scale="n", **own):
        modules = {name: dict(MODULES[name]) for name in names}
        return {"family": family, "scale": scale, "weights": None, "modules": modules | own}

    return describe


@pytest.fixture(scope="session")
def targets():
    """From rows of (image, label, xmin, ymin, xmax, ymax), and the rows that are ignored."""

    def make(rows, ignored=()):
        table = torch.as_tensor(rows, dtype=torch.float32).reshape(-1, 6)
        flags = torch.tensor([row in ignored for row in range(len(table))], dtype=torch.bool)
        return Targets(table[:, 0].long(), table[:, 2:], table[:, 1].long(), flags)

    return make


@pytest.fixture(scope="session")
def settle():
    """Give batch norms their own scales, and the statistics of an input, as training would."""

    @torch.no_grad()
    def run(module, x):
        for norm in module.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.weight.uniform_(0.5, 1)
                norm.bias.normal_(0, 0.3)
                norm.momentum = 1.0
        module.train()(x)
        return module.eval()

    return run
