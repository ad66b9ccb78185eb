"""Tiny datasets in each real layout, written as untidily as the real ones."""

import zlib

import numpy as np
import PIL.Image

from nadirlab.cli.settings import compose, plain


def settings(name, root=None, **changes):
    base = plain(compose("audit", [f"data={name}"]).data)
    return {**base, "root": root and str(root), **changes}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def image(path, width=100, height=80, mode="RGB", **options):
    """Noise that depends on the end of the path, so that no two are alike."""
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).convert(mode).save(path, **options)
    return path


def exif(orientation):
    tags = PIL.Image.Exif()
    tags[0x0112] = orientation
    return tags


def xml(*objects, size=(100, 80)):
    """One line for each (name, xmin, ymin, xmax, ymax), from line 2, in RSOD's tag order."""
    rows = [
        f"<object><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin><ymax>{y1}</ymax><xmax>{x1}</xmax>"
        f"</bndbox><name>{name}</name></object>"
        for name, x0, y0, x1, y1 in objects
    ]
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return "\n".join(["<annotation>", *rows, declared, "</annotation>"])


def lists(folder, **names):
    for split, members in names.items():
        write(folder / f"{split}.txt", "".join(f"{name}\r\n" for name in members) + "\n")
    return folder


def nwpu(root, count=30, space=" "):
    """Ordered by class, like the real one: a third each of classes 1, 2 and 3."""
    for i in range(count):
        image(root / "positive image set".replace(" ", space) / f"{i + 1:03}.jpg")
        text = f"( 10, 20),(40,{50 + i % 9}),{1 + 3 * i // count} \r\n\r\n"
        write(root / "ground truth".replace(" ", space) / f"{i + 1:03}.txt", text)
    return root


def dior(root, train=8, val=8, test=4, images=True):
    names = [f"{i:05}" for i in range(train + val + test)]
    for i, name in enumerate(names):
        if images:
            folder = "JPEGImages-trainval" if i < train + val else "JPEGImages-test"
            image(root / folder / f"{name}.jpg")
        labels = xml(("Expressway-Service-area", 10, 20, 40, 50), ("ship", 50, 5, 70, 25))
        write(root / "Annotations" / "Horizontal Bounding Boxes" / f"{name}.xml", labels)
    parts = {
        "train": names[:train],
        "val": names[train : train + val],
        "test": names[train + val :],
    }
    lists(root / "ImageSets" / "Main", **parts)
    return parts


def dota(root, labels="labelTxt", test=2, size=(100, 80)):
    text = "imagesource:GoogleEarth\r\ngsd:null\r\n10 20 40 20 40 50 10 50 plane 0\r\n"
    for split, numbers in (("train", range(4)), ("val", (4, 5)), ("test", range(6, 6 + test))):
        for i in numbers:
            image(root / split / "images" / f"P{i:04}.png", *size)
            if split != "test":
                write(root / split / labels / f"P{i:04}.txt", text)
    return root


def names(scenes):
    return [scene.name for scene in scenes]


def by_name(scenes):
    return {scene.name: scene for scene in scenes}


def rows(scene, classes):
    boxes, labels = scene.objects.boxes.round(3).tolist(), scene.objects.labels
    return [(classes[label], *box) for label, box in zip(labels, boxes, strict=True)]
