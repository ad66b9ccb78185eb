"""A run's example pictures: detections, feature heat maps and K-Means regions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import torch
from numpy.typing import ArrayLike
from torch.nn import functional as F

from nadirlab import boxes
from nadirlab.data.drawing import class_colour, draw_boxes
from nadirlab.data.images import read_image
from nadirlab.data.windows import Tiling, crop, objects_in, pad, rescale
from nadirlab.files import atomic
from nadirlab.inference.network import TorchNetwork
from nadirlab.models.detector import Detector
from nadirlab.postprocess import Postprocessor
from nadirlab.postprocess.kmeans import nearest
from nadirlab.postprocess.smooth import KDetector, Regions
from nadirlab.study.gallery import MIN_SCORE, Gallery
from nadirlab.types import Floats, Image, Scene

EXAMPLES = 3
SIDE = 440  # the longer side of a picture


def draw_examples(
    detector: Detector,
    scenes: Sequence[Scene],
    classes: Sequence[str],
    tiling: Tiling,
    postprocessors: Mapping[str, Postprocessor],
    folder: Path,
) -> None:
    """Draw each example's fullest window under each scoring. Give a detector in evaluation mode."""
    gallery, examples = Gallery(folder), choose_examples(scenes)
    for i, scene in enumerate(examples):
        windows = tiling.windows(scene.width, scene.height)
        window = max(windows, key=lambda part: len(objects_in(scene.objects, part)))
        view = crop(read_image(scene.path), window)
        scale, shrink = tiling.scale(scene.width, scene.height), SIDE / max(view.shape[:2])
        pixels, shown = pad(rescale(view, scale), tiling.size), rescale(view, shrink)
        zoom = shrink / scale  # from the network's pixels to the picture's

        truth = objects_in(scene.objects, window)
        _save(gallery.labels(i), draw_boxes(shown, truth.boxes * shrink, truth.labels, classes))
        _save(gallery.features(i), _heat_map(shown, _strength(detector, pixels), zoom))
        (corners,), (scores,) = TorchNetwork(detector)(pixels[None])
        for scoring, postprocess in postprocessors.items():
            found = postprocess(corners, scores)
            inside = boxes.clip(found.boxes * zoom, shown.shape[1], shown.shape[0])
            keep = (found.scores >= MIN_SCORE) & (boxes.areas(inside) > 0)
            drawn = draw_boxes(shown, inside[keep], found.labels[keep], classes, found.scores[keep])
            _save(gallery.detections(i, scoring), drawn)
            if isinstance(postprocess, KDetector):
                regions = postprocess.regions(corners, scores)
                _save(gallery.regions(i, scoring), _region_map(shown, regions, zoom))
    gallery.save_scenes([scene.name for scene in examples])


def choose_examples(scenes: Sequence[Scene]) -> list[Scene]:
    """From sparse to dense, by labels alone, so that every variant gets the same ones."""
    ranked = sorted(scenes, key=lambda scene: (len(scene.objects), scene.name))
    ranked = [scene for scene in ranked if len(scene.objects)] or ranked
    if len(ranked) <= EXAMPLES:
        return ranked
    return [ranked[i] for i in np.linspace(len(ranked) // 4, len(ranked) - 1, EXAMPLES, dtype=int)]


def _strength(detector: Detector, pixels: Image) -> Floats:
    """How far each place's features lie from the window's mean, averaged over the levels."""
    device = next(detector.parameters()).device
    with torch.inference_mode():
        batch = torch.from_numpy(pixels).to(device).permute(2, 0, 1)[None] / 255
        levels = []
        for features in detector.features(batch):
            distance = (features - features.mean((2, 3), keepdim=True)).norm(dim=1, keepdim=True)
            relative = distance / distance.mean().clamp_min(1e-12)
            levels.append(F.interpolate(relative, pixels.shape[:2], mode="bicubic"))
        return torch.cat(levels).mean((0, 1)).float().cpu().numpy()


def _heat_map(image: Image, strength: Floats, zoom: float) -> Image:
    height, width = image.shape[:2]
    unpadded = strength[: max(round(height / zoom), 1), : max(round(width / zoom), 1)]
    heat = cv2.resize(unpadded, (width, height))
    levels = (255 * (heat - heat.min()) / max(np.ptp(heat), 1e-12)).astype(np.uint8)
    return _blend(image, cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1], 0.5)


def _region_map(image: Image, regions: Regions, zoom: float) -> Image:
    if not len(regions.means):
        return image
    height, width = image.shape[:2]
    places = np.mgrid[:width, :height].T.reshape(-1, 2) / zoom
    owners = nearest(places, regions.means).reshape(height, width)
    colours = np.array([class_colour(i) for i in range(len(regions.means))], np.uint8)
    picture = _blend(image, colours[owners], 0.22)
    picture[1:][owners[1:] != owners[:-1]] = 255
    picture[:, 1:][owners[:, 1:] != owners[:, :-1]] = 255
    for (x, y), cluster in zip(regions.points * zoom, regions.clusters, strict=True):
        cv2.circle(picture, (round(x), round(y)), 1, colours[cluster].tolist(), -1)
    for x, y in regions.means * zoom:
        for shade, thickness in ((0, 4), (255, 2)):
            centre = round(x), round(y)
            cv2.drawMarker(picture, centre, (shade,) * 3, cv2.MARKER_CROSS, 11, thickness)
    return picture


def _blend(image: Image, colours: ArrayLike, share: float) -> Image:
    """Over a grey copy, so that the scene's own colours do not shift the map's."""
    grey = image.mean(2, keepdims=True)
    return np.asarray((1 - share) * grey + share * np.asarray(colours), np.uint8)


def _save(path: Path, image: Image) -> None:
    with atomic(path) as scratch:
        PIL.Image.fromarray(image).save(scratch, quality=75, subsampling=0)
