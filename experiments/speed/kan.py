"""One KAN convolution, forward and backward, against the recursive B-spline form.

The layer is one of the six at layer 2 of YOLO-KRM: 80 channels on the 160 × 160 map of a 640 px
image. All forms share its weights and the channels-last layout, and take turns in each round.

Much of the recursion's time can go on page faults, as glibc returns its large temporaries to the
system. To time without them, set MALLOC_MMAP_MAX_=0 and MALLOC_TRIM_THRESHOLD_=17179869184.
"""

import argparse
import itertools
import os
import statistics
import time

import torch
from torch.nn import functional as F
from torch.profiler import ProfilerActivity, profile

from nadirlab.models.blocks import KANConv

CHANNELS = 80


def recursive_basis(x, grid_size, grid_range):
    """Cox and de Boor's recursion, over all knots at once, with gradients from autograd."""
    step = 2 * grid_range / grid_size
    knots = (torch.arange(-3, grid_size + 4) * step - grid_range)[:, None]
    x = x.permute(0, 2, 3, 1)[:, :, :, None]
    bases = ((x >= knots[:-1]) & (x < knots[1:])).to(x.dtype)
    for k in (1, 2, 3):
        rising = (x - knots[: -k - 1]) / (knots[k:-1] - knots[: -k - 1])
        falling = (knots[k + 1 :] - x) / (knots[k + 1 :] - knots[1:-k])
        bases = rising * bases[..., :-1, :] + falling * bases[..., 1:, :]
    return bases.flatten(3).permute(0, 3, 1, 2)


def steps(batch, side):
    """Each form as a function that runs both passes, and returns the output and gradients."""
    layer = KANConv(CHANNELS).to(memory_format=torch.channels_last)
    x, upstream = torch.randn(2, batch, side, side, CHANNELS).permute(0, 1, 4, 2, 3)
    x = F.silu(x).requires_grad_()  # as the convolution before it leaves it
    expanded = layer.basis(x).detach().requires_grad_()

    def recursive(x):
        basis = recursive_basis(x, layer.grid_size, layer.grid_range)
        return F.silu(layer.norm(layer.base(F.silu(x)) + layer.spline(basis)))

    leaves = (x, *layer.parameters())

    def step(form, leaves=leaves):
        def run():
            y = form(x)
            return y.detach(), *torch.autograd.grad(y, leaves, upstream)

        return run

    return {
        "Recursive": step(recursive),
        "Ours, eager": step(layer),
        "Ours, compiled": step(torch.compile(layer, fullgraph=True)),
        "Its two convolutions alone": step(
            lambda x: layer.base(x) + layer.spline(expanded),
            (x, expanded, layer.base.weight, layer.spline.weight),
        ),
    }


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def peak_bytes(run):
    """The most that PyTorch's allocator holds at once, beyond the inputs and weights."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        run()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--side", type=int, default=160)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler announces every start and stop
    torch.manual_seed(0)
    forms = steps(options.batch, options.side)

    # This also compiles, so that no timing includes it.
    expected = forms["Recursive"]()
    for name in ("Ours, eager", "Ours, compiled"):
        for ours, theirs in zip(forms[name](), expected, strict=True):
            if not (ours - theirs).norm() <= 1e-3 * theirs.norm():
                raise SystemExit(f"'{name}' differs from the recursive form")

    peaks = {name: peak_bytes(run) for name, run in forms.items()}
    rounds = [{name: seconds(run) for name, run in forms.items()} for _ in range(options.rounds)]
    times = {name: sorted(each[name] for each in rounds) for name in forms}
    print(
        f"Batch {options.batch}, {CHANNELS} × {options.side} × {options.side}, float32; torch "
        f"{torch.__version__}, {torch.get_num_threads()} threads; {options.rounds} rounds.\n"
    )
    print("| Form | Median time (range), s | Speed-up | Peak memory, MB | Share |")
    print("|---|---|---|---|---|")
    for name, taken in times.items():
        median = statistics.median(taken)
        print(
            f"| {name} | {median:.2f} ({taken[0]:.2f} to {taken[-1]:.2f}) "
            f"| {statistics.median(times['Recursive']) / median:.1f}× "
            f"| {peaks[name] / 1e6:,.0f} | {peaks[name] / peaks['Recursive']:.0%} |"
        )


if __name__ == "__main__":
    main()
