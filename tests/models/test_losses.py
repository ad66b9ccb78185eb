"""Both losses against loops that follow their definitions, then our departures from those."""

import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torchvision.ops import complete_box_iou

from nadirlab.models.cells import Grid
from nadirlab.models.ciou import ciou
from nadirlab.models.yolov5.head import COCO_ANCHORS
from nadirlab.models.yolov5.loss import anchor_loss
from nadirlab.models.yolov10.head import Maps, decode
from nadirlab.models.yolov10.loss import aligned_loss

CLASSES, STRIDES = 3, (8, 16, 32)
ANCHORS = torch.tensor(COCO_ANCHORS, dtype=torch.float32)
bce = F.binary_cross_entropy_with_logits
both = pytest.mark.parametrize("family", ["yolov5", "yolov10"])


def maps(channels, batch=2, height=64, width=96):
    return [torch.randn(batch, channels, height // s, width // s) for s in STRIDES]


def random_raw(family, **shape):
    if family == "yolov5":
        raw = maps(3 * (5 + CLASSES), **shape)
    else:
        near = -0.6 * torch.arange(16.0).repeat(4).view(-1, 1, 1)  # boxes as small as the objects
        raw = [Maps([m + near for m in maps(64, **shape)], maps(CLASSES, **shape)) for _ in "ab"]
    return tree_map(torch.Tensor.requires_grad_, raw)


def loss(raw, targets):
    if isinstance(raw[0], Maps):
        return aligned_loss(list(zip(raw, (10, 1), strict=True)), targets)
    return anchor_loss(raw, ANCHORS.to(raw[0].device), targets)


def gradients(terms, raw):
    return torch.autograd.grad(sum(terms.values()), tree_leaves(raw), materialize_grads=True)


def crowd(count, smallest, largest, batch=2, extent=(96, 64)):
    sizes = smallest + (largest - smallest) * torch.rand(count, 2)
    corners = torch.rand(count, 2) * (torch.tensor(extent) - sizes)
    columns = torch.randint(batch, (count,)), torch.randint(CLASSES, (count,))
    return torch.column_stack([*columns, corners, corners + sizes])


def literal_ciou(a, b):
    across = [(min(a[i + 2], b[i + 2]) - max(a[i], b[i])).clamp(min=0) for i in (0, 1)]
    (w1, h1), (w2, h2) = a[2:] - a[:2], b[2:] - b[:2]
    iou = across[0] * across[1] / (w1 * h1 + w2 * h2 - across[0] * across[1])
    d2 = sum(((a[i] + a[i + 2]) / 2 - (b[i] + b[i + 2]) / 2) ** 2 for i in (0, 1))
    c2 = sum((max(a[i + 2], b[i + 2]) - min(a[i], b[i])) ** 2 for i in (0, 1))
    v = 4 / math.pi**2 * (torch.atan(w2 / h2) - torch.atan(w1 / h1)) ** 2
    return iou - d2 / c2 - (v / (1 - iou + v)).detach() * v


def literal_yolov5(raw, targets):
    box = objectness = classes = 0
    for level, stride, anchors, weight in zip(raw, STRIDES, ANCHORS, (4, 1, 0.4), strict=True):
        batch, _, height, width = level.shape
        level = level.view(batch, 3, 5 + CLASSES, height, width)
        wanted, boxes, labels = torch.zeros(batch, 3, height, width), [], []
        for (image, truth, label, _), a in itertools.product(zip(*targets, strict=True), range(3)):
            size, (x, y) = truth[2:] - truth[:2], ((truth[:2] + truth[2:]) / 2 / stride).tolist()
            if max(*(size / anchors[a]), *(anchors[a] / size)) >= 4:
                continue
            i, j = int(x), int(y)
            dx, dy = (1 if at % 1 > 0.5 else -1 for at in (x, y))
            for column, row in ((i, j), (i + dx, j), (i, j + dy)):
                if not (0 <= column < width and 0 <= row < height):
                    continue
                t = level[image, a, :, row, column]
                centre = 2 * t[:2].sigmoid() - 0.5 + torch.tensor([column, row])
                half = (2 * t[2:4].sigmoid()) ** 2 * anchors[a] / stride / 2
                overlap = literal_ciou(torch.cat([centre - half, centre + half]), truth / stride)
                boxes.append(1 - overlap)
                labels.append(bce(t[5:], F.one_hot(label, CLASSES).float()))
                slot = image, a, row, column
                wanted[slot] = max(wanted[slot].item(), overlap.item())
        if boxes:
            box, classes = box + sum(boxes) / len(boxes), classes + sum(labels) / len(labels)
        objectness = objectness + weight * bce(level[:, :, 4], wanted)
    return {
        "box": 0.05 * box * batch,
        "object": 64 * 96 / 640**2 * objectness * batch,
        "class": 0.5 * CLASSES / 80 * classes * batch,
    }


def literal_head(head, targets, top):
    batch = len(head.sides[0])
    cells = [
        (image, level, row, column)
        for image, level in itertools.product(range(batch), range(3))
        for row, column in itertools.product(*map(range, head.sides[level].shape[2:]))
    ]

    def centre(cell):
        return (torch.tensor([cell[3], cell[2]]) + 0.5) * STRIDES[cell[1]]

    def at(levels, cell):
        return levels[cell[1]][cell[0], :, cell[2], cell[3]]

    def overlap_of(cell, truth):
        reach = at(head.sides, cell).view(4, 16).softmax(1) @ torch.arange(16.0) * STRIDES[cell[1]]
        return literal_ciou(torch.cat([centre(cell) - reach[:2], centre(cell) + reach[2:]]), truth)

    overlap, alignment, claims = {}, {}, {}
    for n, (image, truth, label, _) in enumerate(zip(*targets, strict=True)):
        own = [c for c in cells if c[0] == int(image)]
        inside = [c for c in own if ((truth[:2] < centre(c)) & (centre(c) < truth[2:])).all()]
        for cell in inside:
            overlap[n, cell] = max(overlap_of(cell, truth).item(), 0)
            score = at(head.classes, cell)[label].sigmoid().item()
            alignment[n, cell] = score**0.5 * overlap[n, cell] ** 6
        for cell in sorted(inside, key=lambda cell: -alignment[n, cell])[:top]:
            claims.setdefault(cell, []).append(n)
    owner = {
        cell: claimants[0]
        if len(claimants) == 1
        else max(range(len(targets.boxes)), key=lambda n: overlap.get((n, cell), -1))
        for cell, claimants in claims.items()
    }

    box = dfl = total = 0
    wanted = [torch.zeros_like(level) for level in head.classes]
    for cell, n in owner.items():
        positives, truth = [(n, c) for c in owner if owner[c] == n], targets.boxes[n]
        best = max(alignment[pair] for pair in positives)
        soft = alignment[n, cell] / (best + 1e-9) * max(overlap[pair] for pair in positives)
        at(wanted, cell)[targets.labels[n]] = soft
        total += soft
        box = box + (1 - overlap_of(cell, truth)) * soft
        reach = torch.cat([centre(cell) - truth[:2], truth[2:] - centre(cell)]) / STRIDES[cell[1]]
        for logits, far in zip(
            at(head.sides, cell).view(4, 16), reach.clamp(0, 14.99), strict=True
        ):
            low, logs = int(far), logits.log_softmax(0)
            dfl = dfl - (logs[low] * (low + 1 - far) + logs[low + 1] * (far - low)) / 4 * soft
    classes = sum(bce(*pair, reduction="sum") for pair in zip(head.classes, wanted, strict=True))
    terms = {"box": 7.5 * box, "class": 0.5 * classes, "dfl": 1.5 * dfl}
    return {name: term / max(total, 1) * batch for name, term in terms.items()}


def literal_yolov10(raw, targets):
    many, one = literal_head(raw[0], targets, 10), literal_head(raw[1], targets, 1)
    return {name: many[name] + one[name] for name in many}


@both
@pytest.mark.parametrize(("count", "smallest", "largest"), [(1, 17, 30), (7, 17, 45), (14, 30, 60)])
def test_terms_and_gradients_follow_the_definition(family, count, smallest, largest, targets):
    raw, objects = random_raw(family), targets(crowd(count, smallest, largest))
    ours = loss(raw, objects)
    literal = {"yolov5": literal_yolov5, "yolov10": literal_yolov10}[family](raw, objects)
    assert_close(ours, literal, rtol=1e-5, atol=1e-6)
    assert_close(gradients(ours, raw), gradients(literal, raw), rtol=1e-3, atol=2e-6)


def test_ciou_is_torchvisions():
    first, second = crowd(50, 2, 60)[:, 2:], crowd(50, 2, 60)[:, 2:]
    assert_close(ciou(first.T, second.T), complete_box_iou(first, second).diagonal())


@given(
    boxes=st.lists(st.tuples(*[st.integers(-8, 100)] * 2, *[st.integers(0, 60)] * 2), max_size=4)
)
def test_candidates_are_the_centres_strictly_inside(boxes, targets):
    grid = Grid(maps(1))
    objects = targets([(1, 0, x, y, x + w, y + h) for x, y, w, h in boxes])
    pairs, centres = grid.inside(objects), grid.centres()[:, :2]
    for index, box in enumerate(objects.boxes):
        inside = ((centres > box[:2]) & (centres < box[2:])).all(1).nonzero().flatten()
        found = pairs.cells[pairs.objects == index] - grid.size
        assert len(found) == pairs.counts[index] > 0
        if len(inside):
            assert found.tolist() == inside.tolist()
        else:
            assert found.min() >= 0 and found.max() < grid.sizes[0]


@both
def test_a_batch_without_objects_trains_the_background_alone(family, targets):
    raw = random_raw(family)
    terms = loss(raw, targets([]))
    assert terms["box"] == 0 and sum(terms.values()) > 0
    # DDP needs a gradient for every output, even one of zeros.
    for gradient in torch.autograd.grad(sum(terms.values()), tree_leaves(raw)):
        assert (gradient >= 0).all()


@both
@pytest.mark.parametrize("box", [(16, 16, 48, 48), (25, 25, 27, 27)])
def test_an_ignored_object_is_neither_positive_nor_negative(family, box, targets):
    raw = random_raw(family)
    terms = loss(raw, targets([(0, 1, *box)], ignored=[0]))
    ignored = gradients(terms, raw)
    absent = gradients(loss(raw, targets([])), raw)
    present = gradients(loss(raw, targets([(0, 1, *box)])), raw)
    assert terms["box"] == 0
    for masked, background, labelled in zip(ignored, absent, present, strict=True):
        assert not masked[labelled < 0].any(), "what it would have claimed is left alone"
        assert_close(masked[1], background[1])
    assert sum(not level[0, :, 3, 3].any() for level in ignored[::3]) == len(ignored[::3])
    assert sum(bool(level[0, :, 7, 11].any()) for level in ignored[::3]) > 0


@both
def test_an_object_inside_an_ignored_one_is_still_positive(family, targets):
    raw, rows = random_raw(family), [(0, 1, 20, 20, 50, 45), (0, 0, 0, 0, 96, 64)]
    alone = gradients(loss(raw, targets(rows[:1])), raw)
    covered = gradients(loss(raw, targets(rows, ignored=[1])), raw)
    assert any((level < 0).any() for level in alone)
    for first, second in zip(alone, covered, strict=True):
        assert_close(first[first < 0], second[first < 0])


@pytest.mark.parametrize("box", [(21, 21, 27, 27), (18, 17, 22, 21), (40, 19, 44, 29)])
def test_yolov10_learns_a_tiny_object_from_a_fresh_head(box, targets):
    objects = targets([(0, 1, *box)])
    head = Maps([m * 0 + 1 for m in maps(64, 1)], [m * 0 - 8 for m in maps(CLASSES, 1)])
    optimiser = torch.optim.Adam([m.requires_grad_() for m in tree_leaves(head)], 0.1)
    first = gradients(aligned_loss([(head, 1)], objects), head)
    assert min(level.min() for level in first[3:]) < -0.05, "enough for SGD too, from step one"
    for _ in range(150):
        optimiser.zero_grad()
        sum(aligned_loss([(head, 1)], objects).values()).backward()
        optimiser.step()
    boxes, scores = decode(head)
    best = scores[0, :, 1].argmax()
    assert scores[0, best, 1] > 0.3
    assert ciou(boxes[0, best], objects.boxes[0]) > 0.5


def test_yolov5_gives_an_unmatched_object_its_nearest_anchor(targets):
    raw = random_raw("yolov5")
    terms = loss(raw, targets([(0, 1, 25, 25, 27, 27)]))
    gradient = gradients({"box": terms["box"]}, raw)
    assert gradient[0][0, :4, 3, 3].all()
    assert not gradient[0][0, 8:].any() and not gradient[1].any()


@both
def test_degenerate_and_repeated_boxes_stay_finite(family, targets):
    rows = [(0, 0, 9, 9, 9, 9), (0, 1, 0, 5, 96, 5), *[(1, 2, 0, 0, 96, 64)] * 2]
    raw = random_raw(family)
    assert all(level.isfinite().all() for level in gradients(loss(raw, targets(rows)), raw))


@both
def test_half_precision_outputs_are_scored_in_float32(family, targets):
    raw, objects = tree_map(torch.Tensor.bfloat16, random_raw(family)), targets(crowd(9, 3, 50))
    with torch.autocast("cpu", torch.bfloat16):
        terms = loss(raw, objects)
    assert_close(terms, loss(tree_map(torch.Tensor.float, raw), objects), rtol=0, atol=0)


@both
def test_the_host_never_reads_from_the_device(family, targets):
    """The meta device has shapes but no values, so anything that would wait for a GPU fails."""
    raw = tree_map(lambda level: level.to("meta"), random_raw(family))
    terms = loss(raw, targets(crowd(9, 3, 50), ignored=[2]))
    assert all(level.is_meta for level in gradients(terms, raw))


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        sizes = [leaf.numel() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.size = max([self.size, *sizes])
        return result


@both
def test_a_dense_tile_is_small_and_repeatable(family, targets):
    raw = random_raw(family, batch=1, height=1024, width=1024)
    objects = targets(crowd(2000, 4, 40, batch=1, extent=(1024, 1024)))
    with LargestTensor() as largest:
        loss(raw, objects)
    assert largest.size <= 21_504 * 64, "no larger than one head's outputs"
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    first, second = (gradients(loss(raw, objects), raw) for _ in range(2))
    torch.set_num_threads(threads)
    assert_close(first, second, rtol=0, atol=0)
