"""`report.html`: one file that holds its plots and pictures, and runs no script."""

import base64
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from nadirlab.study.analysis import Analysis
from nadirlab.study.gallery import MIN_SCORE, Gallery
from nadirlab.study.report import tables, wording
from nadirlab.study.report.tables import Table
from nadirlab.study.results import Results
from nadirlab.types import METRICS


class Strip(NamedTuple):
    """One scene's pictures, each with its caption and its data address."""

    scene: str
    pictures: list[tuple[str, str]]


def page(
    analysis: Analysis, outside: Table, published: Sequence[Table], plots: Mapping[str, bytes]
) -> str:
    results = analysis.results
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        analysis=analysis,
        manifest=results.manifest,
        split=results.split,
        metric=METRICS[analysis.metric],
        wording=wording,
        min_score=MIN_SCORE,
        scores=tables.scores_table(results).beside(tables.costs_table(results)),
        comparisons=tables.comparisons_table(analysis),
        effects=tables.effects_table(analysis),
        sensitivity=tables.sensitivity_table(analysis),
        classes=tables.classes_table(analysis),
        missing=tables.missing_table(results),
        outside=outside,
        published=published,
        plots={name: _embedded(file, "image/svg+xml") for name, file in plots.items()},
        detections=_strips(results, Gallery.detections, labels=True),
        features=_strips(results, lambda gallery, scene, _: gallery.features(scene)),
        regions=_strips(results, Gallery.regions),
    )


def _strips(
    results: Results, picture: Callable[[Gallery, int, str], Path], labels: bool = False
) -> list[Strip]:
    """Each variant's first seed with pictures. Variants that share a picture show it once."""
    scenes: dict[tuple[int, str], dict[Path, str]] = {}
    for variant in results.variants:
        for outcome in results.finished(variant):
            gallery = Gallery(outcome.run.pictures / results.split)
            for i, name in enumerate(gallery.scenes()):
                captions = scenes.setdefault((i, name), {})
                if labels and not captions:
                    captions[gallery.labels(i)] = "Labels"
                captions.setdefault(picture(gallery, i, outcome.cell.scoring), variant)
            if gallery.scenes():
                break
    strips = []
    for (_, name), captions in scenes.items():
        files = [(caption, path) for path, caption in captions.items() if path.exists()]
        if files:
            strips.append(
                Strip(name, [(c, _embedded(p.read_bytes(), "image/jpeg")) for c, p in files])
            )
    return strips


def _embedded(file: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(file).decode()}"
