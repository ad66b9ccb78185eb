"""The audit's pictures: class counts, object sizes and a contact sheet."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from PIL import ImageDraw

from nadirlab import boxes
from nadirlab.data.audit import Audit
from nadirlab.data.drawing import draw_boxes, font
from nadirlab.data.images import read_image
from nadirlab.data.sampling import covering
from nadirlab.data.windows import rescale
from nadirlab.files import atomic
from nadirlab.types import Floats, Scene

_MOST_CLASSES = 60
_CELL, _CAPTION, _COLUMNS, _SAMPLES = 400, 24, 4, 16


def write_pictures(audit: Audit, folder: Path) -> None:
    with (
        rc_context(
            {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, plot in (("classes.png", _classes), ("sizes.png", _sizes)):
            with atomic(folder / name) as scratch:
                plot(audit).savefig(scratch, dpi=110)
    if sheet := _contact_sheet(audit):
        with atomic(folder / "samples.jpg") as scratch:
            sheet.save(scratch, quality=90, subsampling=0)
    else:
        (folder / "samples.jpg").unlink(missing_ok=True)


def _classes(audit: Audit) -> Figure:
    counts = audit.counts()
    totals = {name: sum(split[name] for split in counts.values()) for name in audit.classes}
    names = sorted(totals, key=lambda name: -totals[name])[:_MOST_CLASSES]
    figure = Figure((8, 1.6 + 0.26 * len(names)), layout="constrained")
    axes, rows, left = figure.subplots(), range(len(names)), np.zeros(len(names))
    for split, by_class in counts.items():
        widths = [by_class[name] for name in names]
        bars = axes.barh(rows, widths, left=left, label=split)
        left = left + widths
    axes.bar_label(bars, [f"{totals[name]:,}" for name in names], padding=3)
    axes.set_yticks(rows, [name[:40] for name in names])
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5], integer=True))
    part = f" (the {len(names)} commonest)" * (len(names) < len(totals))
    axes.set(title=f"{audit.name}: objects by class{part}", xlabel="objects")
    axes.set(xlim=(0, max(left.max(initial=0), 1) * 1.1), ylim=(len(names) - 0.3, -0.7))
    figure.legend(loc="outside lower center", ncols=len(counts), frameon=False)
    return figure


def _sizes(audit: Audit) -> Figure:
    figure = Figure((12, 3.6), layout="constrained")
    figure.suptitle(f"{audit.name}: sizes")
    sides, shapes, crowds = {}, {}, {}
    for split, scenes in audit.scenes.items():
        corners = np.concatenate([np.empty((0, 4)), *(scene.objects.boxes for scene in scenes)])
        sides[split] = np.sqrt(boxes.areas(corners))
        shapes[split] = np.divide(*boxes.sizes(corners).T)
        crowds[split] = np.array([len(scene.objects) for scene in scenes if scene.objects], float)
    first, second, third = figure.subplots(1, 3)
    _histogram(first, sides, "object size: √(width × height), px", "objects", steps=4)
    _histogram(second, shapes, "width ÷ height", "objects", steps=4)
    _histogram(third, crowds, "objects in an image", "images", steps=1)
    figure.legend(*third.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _histogram(axes: Axes, values: dict[str, Floats], quantity: str, unit: str, steps: int) -> None:
    """Stacked by split, with `steps` bars to each doubling."""
    powers = np.log2(np.concatenate(list(values.values())))
    low, high = np.floor([powers.min(), powers.max() + 1] if len(powers) else [0, 1]).astype(int)
    edges = 2.0 ** np.linspace(low, high, (high - low) * steps + 1)
    axes.hist(list(values.values()), edges.tolist(), stacked=True, label=list(values))
    axes.set(xscale="log", xlabel=quantity, ylabel=unit)
    ticks = range(low, high + 1, (high - low) // 9 + 1)
    axes.set_xticks([2.0**n for n in ticks], [f"{2**n}" if n >= 0 else f"1/{2**-n}" for n in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5], integer=True))


def _contact_sheet(audit: Audit) -> PIL.Image.Image | None:
    readable = [
        (s, scene) for s, scenes in audit.scenes.items() for scene in scenes if scene.digest
    ]
    readable.sort(key=lambda pair: (not pair[1].objects, pair[1].digest))
    contents = [set(scene.objects.labels.tolist()) for _, scene in readable]
    chosen = [readable[i] for i in covering(contents, _SAMPLES)]
    if not chosen:
        return None
    chosen.sort(key=lambda pair: pair[1].height / pair[1].width)  # so that a row's heights agree
    width = min(len(chosen), _COLUMNS) * (_CELL + 4)
    sheet, top = PIL.Image.new("RGB", (width, _SAMPLES * (_CELL + _CAPTION)), (32, 32, 32)), 0
    for start in range(0, len(chosen), _COLUMNS):
        for column, (split, scene) in enumerate(chosen[start : start + _COLUMNS]):
            left, thumbnail = column * (_CELL + 4), _thumbnail(scene, audit.classes)
            caption = f"{scene.name[:28]} ({split}): {len(scene.objects)} labelled"
            ImageDraw.Draw(sheet).text((left + 2, top + 5), caption, "white", font(13))
            sheet.paste(thumbnail, (left, top + _CAPTION))
        top += _CAPTION + thumbnail.height
    return sheet.crop((0, 0, width, top))


def _thumbnail(scene: Scene, classes: Sequence[str]) -> PIL.Image.Image:
    scale = _CELL / max(scene.width, scene.height)
    image, objects = rescale(read_image(scene.path), scale), scene.objects
    return PIL.Image.fromarray(draw_boxes(image, objects.boxes * scale, objects.labels, classes))
