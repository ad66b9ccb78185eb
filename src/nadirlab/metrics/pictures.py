"""Precision-recall curves, the confusion matrix and the worst images."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from nadirlab.data.drawing import draw_boxes
from nadirlab.data.images import read_image
from nadirlab.data.windows import rescale
from nadirlab.files import atomic
from nadirlab.metrics.curves import precision_recall
from nadirlab.metrics.matching import Matches
from nadirlab.metrics.mistakes import Mistakes
from nadirlab.types import Detections, Objects, Scene, Scores

WORST = 6
FILES = ("precision_recall.png", "confusion.png", *(f"worst_{i + 1}.jpg" for i in range(WORST)))
_MOST_CLASSES = 40
_PANEL = 900  # pixels


def write_pictures(
    folder: Path,
    scenes: Sequence[Scene],
    classes: Sequence[str],
    scores: Scores,
    matches: Sequence[Matches],
    mistakes: Mistakes,
) -> None:
    counts = np.add([*map(len, mistakes.missed)], [*map(len, mistakes.false)])
    worst = [i for i in np.argsort(-counts, kind="stable")[:WORST] if counts[i]]
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = [
            _curves(matches, len(scenes), classes, scores),
            _confusion(mistakes, classes, scores.protocol),
            *(_scene(scenes[i], mistakes.missed[i], mistakes.false[i], classes) for i in worst),
        ]
        for name, figure in zip(FILES, figures, strict=False):
            with atomic(folder / name) as scratch:
                figure.savefig(scratch, dpi=100)


def _curves(
    matches: Sequence[Matches], num_scenes: int, classes: Sequence[str], scores: Scores
) -> Figure:
    figure = Figure((10, 6), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(scores.per_class, key=lambda name: -scores.per_class[name]["map50"])
    lines, labels = [], []
    for i, name in enumerate(ranked):
        part = matches[classes.index(name)]
        floors = np.unique(part.scores[part.near[part.found >= 0]])[::-1]
        precision, recall = precision_recall(part, floors, np.ones(num_scenes, np.int64))
        envelope = np.maximum.accumulate(np.r_[precision, 0][::-1])[::-1]
        lines += axes.plot(
            np.r_[0, recall],
            envelope,
            drawstyle="steps-post",
            color=colormaps["tab10"](i % 10),
            linestyle=("-", "--", ":", "-.")[i // 10 % 4],
        )
        labels.append(f"{scores.per_class[name]['map50']:.3f}  {name[:30]}")
    axes.set(xlabel="recall", ylabel="precision (best at this recall or higher)")
    axes.set(xlim=(0, 1.01), ylim=(0, 1.02))
    axes.set_title(f"IoU 0.5, {scores.protocol} protocol: mAP50 {scores.map50:.3f}")
    axes.grid(alpha=0.3)
    shown = min(len(lines), _MOST_CLASSES)
    figure.legend(
        lines[:shown],
        labels[:shown],
        title="AP50" + f" (the best {shown})" * (shown < len(lines)),
        loc="outside right upper",
        ncols=1 + (shown > 24),
        frameon=False,
    )
    return figure


def _confusion(mistakes: Mistakes, classes: Sequence[str], protocol: str) -> Figure:
    table = mistakes.confusion
    use = (table.sum(axis=0) + table.sum(axis=1))[:-1]
    busiest = np.argsort(-use, kind="stable")[: min(np.count_nonzero(use), _MOST_CLASSES)]
    shown = [*sorted(busiest), len(classes)]
    names = [[*classes, "background"][i][:30] for i in shown]
    shares = (table / np.maximum(table.sum(axis=1, keepdims=True), 1))[np.ix_(shown, shown)]
    side = max(3 + 0.42 * len(shown), 6.5)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(table[np.ix_(shown, shown)]):
        if count:
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="detected", ylabel="labelled")
    axes.set_title(
        f"IoU 0.5, {protocol} protocol, score ≥ {mistakes.min_score:.3g} (best F1)\n"
        "shaded by share of the row"
        + f"; the {len(busiest)} commonest classes"
        * bool(len(busiest) < np.count_nonzero(use))
    )
    return figure


def _scene(scene: Scene, missed: Objects, false: Detections, classes: Sequence[str]) -> Figure:
    scale = _PANEL / max(scene.width, scene.height)
    image = rescale(read_image(scene.path), scale)
    width, height = max(image.shape[1], _PANEL // 2), image.shape[0]
    figure = Figure((width / 50 + 0.3, height / 100 + 0.7), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.imshow(draw_boxes(image, missed.boxes * scale, missed.labels, classes))
    left.set_title(
        f"{len(missed):,} of {np.count_nonzero(~scene.objects.ignored):,} objects missed"
    )
    right.imshow(draw_boxes(image, false.boxes * scale, false.labels, classes, false.scores))
    right.set_title(f"{len(false):,} false detection{'s' * (len(false) != 1)}")
    for axes in (left, right):
        axes.set_axis_off()
    figure.suptitle(scene.name)
    return figure
