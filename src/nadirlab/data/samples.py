"""Training samples: augmented windows that depend on the seed, epoch and index alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nadirlab import boxes
from nadirlab.data.augment import Augmentation, Sample
from nadirlab.data.photometric import Photometric
from nadirlab.data.pixels import PixelCache
from nadirlab.data.windows import Tiling, objects_in
from nadirlab.types import Floats, Ints, Scene


class Draw(NamedTuple):
    epoch: int
    position: int  # in the epoch
    window: int
    mosaic: bool = True  # off at the end of a run, and cropping with it


class Samples:
    """The windows of some scenes, as a map-style dataset indexed by `Draw`.

    `balance` draws windows with rare classes more often: 0 not at all, 1 in inverse proportion.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        tiling: Tiling,
        augmentation: Augmentation,
        seed: int,
        balance: float = 0.0,
        photometric: Photometric | None = None,
    ) -> None:
        self.tiling, self.augmentation, self.photometric = tiling, augmentation, photometric
        self.seed = seed
        self.pixels = PixelCache(tiling)
        self.windows = [(s, w) for s in scenes for w in tiling.windows(s.width, s.height)]
        self.objects = [objects_in(scene.objects, window) for scene, window in self.windows]
        self.shares = np.cumsum(self._weights(balance))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, draw: Draw) -> Sample:
        rng = np.random.default_rng([self.seed, draw.epoch, 1 + draw.position])
        chosen = np.array([draw.window])
        if draw.mosaic and rng.random() < self.augmentation.mosaic:
            chosen = rng.permutation([draw.window, *self._pick(rng.random(3))])
        size = self.augmentation.cropped(self.tiling.size) if draw.mosaic else self.tiling.size
        sample = self.augmentation([self._plain(i) for i in chosen], size, rng)
        if self.photometric:
            sample = sample._replace(image=self.photometric(sample.image, rng))
        return sample

    def order(self, epoch: int) -> Ints:
        """An epoch's windows. Evenly spaced picks give each once when there is no balancing."""
        rng = np.random.default_rng([self.seed, epoch, 0])
        return rng.permutation(self._pick((np.arange(len(self)) + rng.random()) / len(self)))

    def box_sizes(self) -> Floats:
        """(N, 2) widths and heights at the network's resolution, for fitting anchors."""
        sizes = [boxes.sizes(self._boxes(i))[~o.ignored] for i, o in enumerate(self.objects)]
        return np.concatenate(sizes)

    def _pick(self, quantiles: Floats) -> Ints:
        picked: Ints = np.searchsorted(self.shares[:-1], quantiles * self.shares[-1], side="right")
        return picked

    def _weights(self, balance: float) -> Floats:
        present = [np.unique(objects.labels[~objects.ignored]) for objects in self.objects]
        counts = np.bincount(np.concatenate(present))
        rarity = [counts.max() / counts[labels].min() if len(labels) else 1.0 for labels in present]
        return np.power(rarity, balance)

    def _boxes(self, index: int) -> Floats:
        scene, _ = self.windows[index]
        return self.objects[index].boxes * self.tiling.scale(scene.width, scene.height)

    def _plain(self, index: int) -> Sample:
        objects = self.objects[index]
        image = self.pixels.read(*self.windows[index])
        return Sample(image, self._boxes(index), objects.labels, objects.ignored)
