"""The modules as compilers and exporters see them."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from nadirlab.models import blocks
from nadirlab.models.blocks.psa import PSA


@pytest.fixture
def chain(settle):
    layers = [getattr(blocks, name)(16) for name in blocks.__all__]
    network = nn.Sequential(*layers, nn.Conv2d(16, 128, 1), PSA(128))
    return settle(network, torch.randn(2, 16, 9, 8))


def test_every_module_compiles_as_one_graph(chain):
    x = torch.randn(2, 16, 9, 8, requires_grad=True)
    outputs = chain(x), torch.compile(chain, fullgraph=True, backend="eager")(x)
    assert_close(*outputs, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(y.sum(), x) for y in outputs), atol=1e-3, rtol=1e-3)


def test_no_module_needs_an_operator_without_a_deterministic_backward(chain):
    names, pending = set(), [chain(torch.randn(2, 16, 9, 8)).grad_fn]
    seen = set(pending)
    while pending:
        node = pending.pop()
        names.add(node.name())
        fresh = {parent for parent, _ in node.next_functions if parent} - seen
        seen |= fresh
        pending += fresh
    assert "AvgPool2DBackward0" in names
    assert not [name for name in names if "Adaptive" in name or "Upsample" in name]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_module_exports_to_onnx_for_any_batch(chain):
    runtime = pytest.importorskip("onnxruntime")
    batch = {0: torch.export.Dim("batch")}
    program = torch.onnx.export(
        chain, (torch.randn(2, 16, 9, 8),), dynamic_shapes=(batch,), verbose=False
    )
    session = runtime.InferenceSession(program.model_proto.SerializeToString())
    x = torch.randn(3, 16, 9, 8)
    (exported,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
    assert_close(torch.from_numpy(exported), chain(x), atol=1e-3, rtol=1e-3)
