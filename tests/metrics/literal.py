"""The protocols' published rules, written out slowly, and scenes to try them on."""

import numpy as np

from nadirlab.types import Detections, Objects

CLASSES = ("a", "b", "c", "unused")


def guesses(objects, rng, num_classes=3):
    """Hits of all qualities, duplicates, wrong classes and strays, in whole pixels."""
    picks = rng.integers(len(objects), size=2 * len(objects)) if len(objects) else np.zeros(0, int)
    boxes = objects.boxes[picks]
    boxes = boxes + np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.normal(0, 0.1, boxes.shape)
    corners = rng.uniform(0, 200, (4, 2))
    boxes = np.vstack([boxes, np.hstack([corners, corners + rng.uniform(5, 120, (4, 2))])]).round()
    labels = np.r_[objects.labels[picks], rng.integers(num_classes, size=4)]
    labels = np.where(rng.random(len(labels)) < 0.1, 0, labels)
    return Detections.of(boxes, rng.random(len(labels)), labels)


def scenes(seed, count=8, crowds=False, ties=False):
    rng = np.random.default_rng(seed)
    truth = []
    for n in [0, *rng.integers(0, 16, count - 1)]:
        corners = rng.integers(0, 100, (n, 2))
        sides = rng.choice([4, 8, 20, 32, 60, 96, 120], (n, 1)) + rng.choice([0, 0, 4], (n, 2))
        ignored = rng.random(n) < 0.2
        crowd = ignored & (rng.random(n) < 0.5) & crowds
        boxes = np.hstack([corners, corners + sides]).astype(float)
        truth.append(Objects(boxes, rng.integers(3, size=n), ignored, crowd))
    found = [guesses(objects, rng) for objects in truth]
    if ties:
        found = [Detections(part.boxes, part.scores.round(1), part.labels) for part in found]
    return truth, found


def area(box, pixel=0):
    return (box[..., 2] - box[..., 0] + pixel) * (box[..., 3] - box[..., 1] + pixel)


def shared(box, others, pixel=0):
    sides = np.minimum(box[2:], others[..., 2:]) - np.maximum(box[:2], others[..., :2]) + pixel
    return sides.clip(0).prod(axis=-1)


def ranked(found, label):
    rows = [
        (score, scene, box)
        for scene, part in enumerate(found)
        for box, score in zip(
            part.boxes[part.labels == label], part.scores[part.labels == label], strict=True
        )
    ]
    return [row[1:] for row in sorted(rows, key=lambda row: -row[0])]


def curve(hits, positives):
    tp = np.cumsum(hits)
    return tp / positives, tp / np.arange(1, len(hits) + 1)


def pascal_ap(truth, found, label, threshold=0.5, eleven=True):
    """DOTA's Task 2 rules, which are PASCAL VOC's."""
    truth = [objects[objects.labels == label] for objects in truth]
    taken, hits = set(), []
    for scene, box in ranked(found, label):
        overlap = shared(box, truth[scene].boxes, 1)
        ious = overlap / (area(box, 1) + area(truth[scene].boxes, 1) - overlap)
        if not len(ious) or ious.max() <= threshold:
            hits.append(False)
        elif not truth[scene].ignored[ious.argmax()]:
            hits.append((scene, ious.argmax()) not in taken)
            taken.add((scene, ious.argmax()))
    recall, precision = curve(hits, sum((~objects.ignored).sum() for objects in truth))
    if eleven:
        return np.mean([precision[recall >= t].max(initial=0) for t in np.arange(0, 1.1, 0.1)])
    return sum(step * precision[i:].max() for i, step in enumerate(np.diff(recall, prepend=0)))


def coco_ap(truth, found, label, threshold, low=0, high=np.inf):
    """NaN where the class has no object with an area in the range."""
    truth = [objects[objects.labels == label] for objects in truth]
    skip = [o.ignored | (area(o.boxes) < low) | (area(o.boxes) > high) for o in truth]
    positives = sum((~flags).sum() for flags in skip)
    if not positives:
        return np.nan
    taken, hits = set(), []
    for scene, box in ranked(found, label):
        objects, best, best_iou = truth[scene], None, threshold
        overlap = shared(box, objects.boxes)
        ious = overlap / np.where(
            objects.crowd, area(box), area(box) + area(objects.boxes) - overlap
        )
        for g in np.argsort(skip[scene], kind="stable"):
            if (scene, g) in taken and not objects.crowd[g]:
                continue
            if best is not None and not skip[scene][best] and skip[scene][g]:
                break
            if ious[g] >= best_iou:
                best, best_iou = g, ious[g]
        taken.add((scene, best))
        if low <= area(box) <= high if best is None else not skip[scene][best]:
            hits.append(best is not None)
    recall, precision = curve(hits, positives)
    return np.mean([precision[recall >= t].max(initial=0) for t in np.linspace(0, 1, 101)])
