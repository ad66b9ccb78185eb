from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tests.data import made

from nadirlab import boxes
from nadirlab.data.loading import load_dataset
from nadirlab.data.painting import CLASSES, paint_scene


def test_the_seed_alone_decides_the_scenes_even_when_loads_start_together(tmp_path, monkeypatch):
    settings = made.settings("generated", train=6, val=2, test=2)
    first = load_dataset(settings)
    assert not first.problems
    monkeypatch.setenv("NADIRLAB_CACHE", str(tmp_path))
    with ThreadPoolExecutor(3) as pool:
        prints = {dataset.fingerprint for dataset in pool.map(load_dataset, [settings] * 3)}
    assert prints == {first.fingerprint}
    assert load_dataset({**settings, "seed": 1}).fingerprint != first.fingerprint


def test_scenes_are_dense_and_sparse_with_small_objects_where_their_boxes_say():
    scenes = [paint_scene(np.random.default_rng(seed), 256) for seed in range(40)]
    counts = [len(labels.names) for _, labels in scenes]
    assert min(counts) <= 4 < 18 <= max(counts)
    assert {name for _, labels in scenes for name in labels.names} == set(CLASSES)
    for image, labels in scenes:
        corners = np.reshape(labels.boxes, (-1, 4))
        assert ((boxes.sizes(corners).max(1) > 12) & (boxes.sizes(corners).max(1) < 56)).all()
        for x0, y0, x1, y1 in corners.round().astype(int):
            assert (image[y0:y1, x0:x1].max(2) > 175).mean() > 0.2  # brighter than any ground
