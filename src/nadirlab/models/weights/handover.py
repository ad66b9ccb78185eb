"""First values for a new module among pretrained layers, so that it changes their features little.

Only values are set: every module keeps the layers and equations of its paper.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nadirlab.models.blocks import (
    CBAM,
    ECA,
    MLCA,
    SE,
    CoordinateAttention,
    KANConv,
    RFAConv,
    SwinPair,
)
from nadirlab.models.blocks.cib import CIB
from nadirlab.models.blocks.conv import Conv
from nadirlab.models.blocks.csp import C3, Bottleneck, C2f
from nadirlab.models.blocks.psa import PSA
from nadirlab.models.blocks.sppf import SPPF
from nadirlab.models.detector import Stage

SILU_DIP = 0.28  # the most that SiLU falls below zero, and below ReLU
OPEN_LOGIT = 3.0  # a gate of 0.95, whose sigmoid still has a slope to learn by
OPEN = 1 / (1 + math.exp(-OPEN_LOGIT))


@torch.no_grad()
def imitate(module: nn.Module, replaced: nn.Module, unit: nn.Module) -> bool:
    """Make `module` compute nearly what the pretrained `replaced` of `unit` did, if it can."""
    if not isinstance(module, KANConv | RFAConv) or not isinstance(replaced, Conv):
        return False
    margin = (module.kernel_size - replaced.conv.kernel_size[0]) // 2
    if margin < 0:
        return False
    kernel = F.pad(replaced.conv.weight, [margin] * 4)
    if isinstance(module, KANConv):
        _imitate_with_splines(module, kernel, replaced.bn)
    else:
        feeding = _last_norm(unit.cv1) if module is unit.cv2 else None
        _imitate_with_taps(module, kernel, replaced.bn, feeding)
    return True


@torch.no_grad()
def pass_through(module: nn.Module, owner: nn.Module | None) -> bool:
    """Make `module` nearly the identity, if it can be. `owner` is the stage or unit it follows."""
    match module:
        case SwinPair():
            for layer in (module.plain, module.shifted):
                _constant(0, layer.attention.proj, layer.reduce)
            gain = 1.0
        case CBAM():
            _constant(OPEN_LOGIT / 2, module.expand)  # added once for each of the two pools
            _constant(OPEN_LOGIT, module.spatial)
            gain = OPEN**2
        case CoordinateAttention():
            _constant(OPEN_LOGIT, module.rows, module.columns)
            gain = OPEN**2
        case SE():
            _constant(OPEN_LOGIT, module.expand)
            gain = OPEN
        case ECA() | MLCA():  # without a bias, the only even gate is one half
            _constant(0, *module.children())
            gain = 0.5
        case _:
            return False
    if (norm := _last_norm(owner)) is not None:
        for parameter in norm.parameters():
            parameter.div_(gain)
    return True


def _constant(value: float, *layers: nn.Module) -> None:
    for layer in layers:
        for name, parameter in layer.named_parameters():
            parameter.fill_(value if name == "bias" else 0)


def _last_norm(layer: object) -> nn.Module | None:
    """The batch norm that sets the scale of this layer's output."""
    match layer:
        case Conv():
            return layer.bn
        case KANConv():
            return layer.norm
        case RFAConv():
            return layer.merge.bn
        case Stage():
            return _last_norm(layer.block)
        case C3():
            return layer.cv3.bn
        case CIB():
            return _last_norm(layer.cv1[-1])
        case Bottleneck() | C2f() | SPPF() | PSA():
            return _last_norm(layer.cv2)
    return None


def _normal_quantiles() -> Tensor:
    return math.sqrt(2) * torch.linspace(-0.999, 0.999, 1000).erfinv()


def _imitate_with_splines(module: KANConv, kernel: Tensor, norm: nn.Module) -> None:
    """Every connection becomes w · (a · SiLU(x) + spline(x)), with the bracket fitted to x.

    The fit is over what a residual unit receives: sums of SiLU outputs, which are hardly ever
    far below zero. They are spread widely, so that a stays near 1 for inputs beyond the splines.
    """
    outputs = F.silu(3 * _normal_quantiles()[5::10])
    x = (outputs[:, None] + outputs).view(-1, 1)
    terms = torch.cat([F.silu(x), module.basis(x[..., None, None]).flatten(1)], 1).double()
    ridge = 1e-4 * torch.eye(terms.shape[1])  # for the bases that these inputs hardly reach
    fit = torch.linalg.solve(terms.T @ terms + ridge, terms.T @ x.double())
    base, *shares = fit.flatten().tolist()
    module.base.weight.copy_(kernel * base)
    module.spline.weight.copy_(torch.cat([kernel * share for share in shares], 1))
    module.norm.load_state_dict(norm.state_dict())


def _imitate_with_taps(
    module: RFAConv, kernel: Tensor, norm: nn.Module, feeding: nn.Module | None
) -> None:
    """Even attention over features that each copy one tap, lifted clear of the ReLU.

    The features' batch norm has to undo itself, so it needs the input's mean and variance.
    They are taken as those of SiLU over the normal distribution that `feeding` aims at.
    """
    channels, taps = len(kernel), module.taps
    z = _normal_quantiles()[:, None].expand(-1, channels)
    if isinstance(feeding, nn.BatchNorm2d):
        z = z * feeding.weight.cpu() + feeding.bias.cpu()
    variance, mean = (moment.repeat(taps) for moment in torch.var_mean(F.silu(z), 0))
    deviation = (variance + 1e-3).sqrt()
    lift = SILU_DIP + deviation / 2

    module.attention.zero_()
    weights = module.features.conv.weight
    weights.copy_(torch.eye(taps).repeat_interleave(channels, 0).view(weights.shape))
    moments = {"running_mean": mean, "running_var": variance}
    module.features.bn.load_state_dict(
        {"weight": deviation, "bias": mean + lift, **moments}, strict=False
    )
    by_tap = kernel.permute(0, 2, 3, 1).reshape(channels, -1)
    module.merge.conv.weight.copy_(taps * by_tap[:, :, None, None])
    state = norm.state_dict()
    state["running_mean"] = state["running_mean"] + by_tap @ lift
    state["bias"] = state["bias"] - SILU_DIP  # RFAConv ends in ReLU, which lies above SiLU
    module.merge.bn.load_state_dict(state)
