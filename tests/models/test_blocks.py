"""Each slot module against a slow, literal form of its equations."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from nadirlab.models import blocks
from nadirlab.models.blocks import kan


def literal_window_attention(attention, x):
    """One image, token by token, with the paper's cyclic shift and region labels."""
    height, width, channels = x.shape
    side, heads = attention.window, attention.heads

    def along(length):
        shift = attention.shift if length > side else 0
        padded = math.ceil(length / side) * side
        rolled = [(i - shift) % padded for i in range(length)]
        return [(at // side, (at >= padded - side) + (at >= padded - shift)) for at in rolled]

    rows, columns = along(height), along(width)
    query, key, value = attention.qkv(x).view(height, width, 3, heads, -1).unbind(2)
    table = attention.position_bias.view(heads, 2 * side - 1, 2 * side - 1)
    out = torch.zeros_like(x)
    for i, j in itertools.product(range(height), range(width)):
        ys, xs = torch.cartesian_prod(
            torch.tensor([m for m in range(height) if rows[m] == rows[i]]),
            torch.tensor([n for n in range(width) if columns[n] == columns[j]]),
        ).T
        logits = (key[ys, xs] * query[i, j]).sum(2) / math.sqrt(channels / heads)
        weights = (logits + table[:, i - ys + side - 1, j - xs + side - 1].T).softmax(0)
        out[i, j] = (weights[..., None] * value[ys, xs]).sum(0).flatten()
    return attention.proj(out)


def literal_swin(pair, x):
    x = x.permute(0, 2, 3, 1)
    assert (pair.plain.attention.shift, pair.shifted.attention.shift) == (0, 3)
    for layer in (pair.plain, pair.shifted):
        x = x + torch.stack([literal_window_attention(layer.attention, i) for i in layer.norm1(x)])
        x = x + layer.reduce(F.gelu(layer.expand(layer.norm2(x))))
    return x.permute(0, 3, 1, 2)


def literal_cbam(cbam, x):
    def mlp(pooled):
        return cbam.expand(F.relu(cbam.reduce(pooled.flatten(1))))[..., None, None]

    x = x * torch.sigmoid(mlp(F.adaptive_avg_pool2d(x, 1)) + mlp(F.adaptive_max_pool2d(x, 1)))
    maps = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], 1)
    return x * torch.sigmoid(F.conv2d(maps, cbam.spatial.weight, cbam.spatial.bias, padding=3))


def cox_de_boor(x, grid_size=5, grid_range=1):
    step = 2 * grid_range / grid_size
    knots = [-grid_range + step * i for i in range(-3, grid_size + 4)]
    bases = [((x >= low) & (x < high)).to(x.dtype) for low, high in itertools.pairwise(knots)]
    for k in (1, 2, 3):
        bases = [
            (x - knots[i]) / (knots[i + k] - knots[i]) * bases[i]
            + (knots[i + k + 1] - x) / (knots[i + k + 1] - knots[i + 1]) * bases[i + 1]
            for i in range(len(bases) - 1)
        ]
    return bases


def literal_kan(layer, x):
    """Every (output, input, tap) connection is its own function of one value."""
    _, channels, height, width = x.shape
    coefficients = layer.spline.weight.unflatten(1, (8, channels))
    total = 0
    for dy, dx in itertools.product(range(3), repeat=2):
        phi = layer.base.weight[:, :, dy, dx, None, None] * F.silu(x)[:, None]
        for k, basis in enumerate(cox_de_boor(x)):
            phi = phi + coefficients[:, k, :, dy, dx, None, None] * basis[:, None]
        total = total + F.pad(phi.sum(2), [1] * 4)[..., dy : dy + height, dx : dx + width]
    return F.silu(layer.norm(total))


def literal_rfa(rfa, x):
    """Grouped convolutions, a 3H × 3W map of tiles, and a convolution of stride 3."""
    channels = x.shape[1]

    def by_channel(values):
        return values.unflatten(0, (9, channels)).transpose(0, 1).flatten(0, 1)

    pooled = F.avg_pool2d(x, 3, 1, 1)
    logits = F.conv2d(pooled, rfa.attention.T.reshape(-1, 1, 1, 1), groups=channels)
    attention = logits.unflatten(1, (channels, 9)).softmax(2).flatten(1, 2)
    features = F.conv2d(x, by_channel(rfa.features.conv.weight), padding=1, groups=channels)
    norm = rfa.features.bn
    values = map(by_channel, (norm.running_mean, norm.running_var, norm.weight, norm.bias))
    tiles = F.pixel_shuffle(attention * F.relu(F.batch_norm(features, *values, eps=1e-3)), 3)
    kernel = rfa.merge.conv.weight.reshape(channels, 3, 3, channels).permute(0, 3, 1, 2)
    return F.relu(rfa.merge.bn(F.conv2d(tiles, kernel, stride=3)))


def literal_mlca(mlca, x):
    gates = []
    for image in x:
        cells = F.adaptive_avg_pool2d(image, 5)
        whole = mlca.mix_global(cells.mean((1, 2))[None]).sigmoid().view(-1, 1, 1)
        sequence = torch.cat([cells[:, i, j] for i in range(5) for j in range(5)])
        local = mlca.mix_local(sequence[None]).sigmoid().view(5, 5, -1).permute(2, 0, 1)
        gates.append(F.adaptive_avg_pool2d(0.5 * whole + 0.5 * local, image.shape[1:]))
    return x * torch.stack(gates)


def literal_se(se, x):
    squeezed = F.adaptive_avg_pool2d(x, 1).flatten(1)
    return x * se.expand(F.relu(se.reduce(squeezed))).sigmoid()[..., None, None]


def literal_eca(eca, x):
    kernel = eca.mix.weight.flatten()
    neighbours = F.pad(x.mean((2, 3)), [len(kernel) // 2] * 2).unfold(1, len(kernel), 1)
    return x * (neighbours @ kernel).sigmoid()[..., None, None]


def literal_coordinate(attention, x):
    def gate(conv, shape):
        return conv(F.hardswish(attention.reduce(F.adaptive_avg_pool2d(x, shape)))).sigmoid()

    return x * gate(attention.rows, (None, 1)) * gate(attention.columns, (1, None))


LITERAL = {
    "SwinPair": literal_swin,
    "CBAM": literal_cbam,
    "KANConv": literal_kan,
    "RFAConv": literal_rfa,
    "MLCA": literal_mlca,
    "SE": literal_se,
    "ECA": literal_eca,
    "CoordinateAttention": literal_coordinate,
}
every_block = pytest.mark.parametrize("name", blocks.__all__)


@every_block
@pytest.mark.parametrize("shape", [(9, 12), (3, 8)])
def test_values_and_gradients_follow_the_equations(name, shape, settle):
    x = (1.5 * torch.randn(2, 24, *shape, dtype=torch.float64)).requires_grad_()
    module = settle(getattr(blocks, name)(24).double(), x)
    ours, literal = module(x), LITERAL[name](module, x)
    assert_close(ours, literal)
    inputs, upstream = [x, *module.parameters()], torch.randn_like(x)
    assert_close(*(torch.autograd.grad(y, inputs, upstream) for y in (ours, literal)))


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (8, 8), (14, 7), (10, 11), (2, 25), (20, 17)])
@torch.no_grad()
def test_swin_masks_are_right_at_any_size(shape):
    pair = blocks.SwinPair(8, heads=2).double()
    for layer in (pair.plain, pair.shifted):
        layer.attention.position_bias.normal_()
    x = torch.randn(1, 8, *shape, dtype=torch.float64)
    assert_close(pair(x), literal_swin(pair, x))


def test_shifted_windows_cross_borders_but_never_wrap():
    x = torch.randn(1, 8, 21, 21, requires_grad=True)
    blocks.SwinPair(8)(x)[0, :, 6, 0].square().sum().backward()
    expected = torch.zeros(21, 21, dtype=torch.bool)
    expected[:14, :7] = True
    assert torch.equal(x.grad[0].abs().sum(0) > 0, expected)


@every_block
def test_an_image_does_not_depend_on_its_batch(name, settle):
    x = torch.randn(3, 32, 9, 10) * torch.tensor([1, 5, 0.2]).view(-1, 1, 1, 1)
    module = settle(getattr(blocks, name)(32), x)
    assert_close(module(x), torch.cat([module(image[None]) for image in x]), atol=2e-5, rtol=1e-4)


@every_block
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_training_after_inference_mode(name, dtype, settle):
    x = torch.randn(2, 16, 8, 9).contiguous(memory_format=torch.channels_last)
    module = settle(getattr(blocks, name)(16), x).to(memory_format=torch.channels_last)
    with torch.inference_mode():
        exact = module(x)
    with torch.autocast("cpu", dtype):
        y = module(x.to(dtype))
    y.float().square().mean().backward()
    assert y.stride(1) == 1, "channels-last in, channels-last out"
    assert_close(y.float(), exact.clone(), atol=0.06, rtol=0.03)
    assert all(weight.grad.isfinite().all() for weight in module.parameters())


@pytest.mark.parametrize(("grid_size", "grid_range"), [(5, 1), (3, 2), (8, 0.5)])
def test_spline_basis_in_pieces_is_the_recursion(grid_size, grid_range, monkeypatch):
    monkeypatch.setattr(kan, "PIECE", 500)
    x = torch.linspace(-7, 7, 2 * 3 * 11 * 13).view(2, 3, 11, 13).requires_grad_()
    ours = blocks.KANConv(3, grid_size=grid_size, grid_range=grid_range).basis(x)
    literal = torch.cat(cox_de_boor(x, grid_size, grid_range), 1)
    assert_close(ours, literal)
    upstream = torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(y, x, upstream) for y in (ours, literal)))


def test_spline_basis_is_zero_for_huge_float16_inputs():
    x = torch.tensor([30000.0, -65000.0]).half().view(2, 1, 1, 1).requires_grad_()
    basis = blocks.KANConv(1).basis(x)
    basis.sum().backward()
    assert not basis.any() and not x.grad.any()


def test_kan_keeps_one_expanded_tensor_for_backward():
    x, saved = torch.randn(1, 4, 32, 32, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        blocks.KANConv(4)(x)
    assert [size for size in saved if size > x.numel()] == [8 * x.numel()]


@pytest.mark.parametrize(
    ("channels", "b", "size"), [(32, 1, 3), (96, 1, 3), (128, 1, 5), (640, 1, 5), (64, 2, 5)]
)
def test_mlca_kernel_size(channels, b, size):
    assert blocks.MLCA(channels, b=b).mix_local.kernel_size == (size,)
