"""CIFAR-10 and CIFAR-100: their class names, and their images through torchvision."""

import http.client
import tarfile
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcl.data.dataset import SourceImages
from skcl.data.split import Split, numbered_names
from skcl.errors import UserError
from skcl.files import cache_dir


@dataclass(frozen=True)
class Cifar:
    torchvision_name: str
    train_per_class: int
    class_names: tuple[str, ...]


TEST_IMAGES = 10_000
_TEN = "airplane automobile bird cat deer dog frog horse ship truck"
_HUNDRED = """
    apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can
    castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin
    elephant flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard
    lobster man maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear
    pickup_truck pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal
    shark shrew skunk skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank
    telephone television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm
"""
CIFAR = {
    "cifar10": Cifar("CIFAR10", 5000, tuple(_TEN.split())),
    "cifar100": Cifar("CIFAR100", 500, tuple(_HUNDRED.split())),
}


def needs_download(family: str) -> bool:
    return family in CIFAR and not any(cache_dir().glob(f"cifar-{len(CIFAR[family].class_names)}-python*"))


def download_cifar(family: str) -> SourceImages:
    """The balanced data set, downloaded into the cache once. torchvision verifies its checksums."""
    import torchvision

    source = getattr(torchvision.datasets, CIFAR[family].torchvision_name)
    root = cache_dir()
    archive = root / source.filename
    try:
        train, test = (source(root, train=flag, download=True) for flag in (True, False))
    except (OSError, RuntimeError, EOFError, http.client.HTTPException, tarfile.TarError) as error:
        found = f" {archive} is there, but is not the real archive." if archive.exists() else ""
        raise UserError(
            f"Cannot get {source.filename} from {source.url} ({error}).{found} To use a local copy, "
            f"save it as {archive}, or pass a folder of images with --data FOLDER. "
            "SKCL_CACHE names another folder to keep it in."
        ) from error
    return SourceImages(tuple(train.classes), _split("train", train), _split("test", test))


def _split(role: str, part: Any) -> Split:
    return Split(
        np.ascontiguousarray(part.data), np.array(part.targets, np.int64), names=numbered_names(role, len(part.data))
    )
