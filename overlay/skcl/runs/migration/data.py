"""How earlier releases read data, so that a stored run goes on with the split and the pixels that it began with."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from skcl.data.pictures import Decoding
from skcl.data.record import DataRecord, stored_options
from skcl.data.rgb import NO_LEVEL, WHITE_OF_16_BITS
from skcl.data.rules import TODAY, Rules
from skcl.data.spec import PATH_OPTIONS, DataSpec
from skcl.errors import UserError
from skcl.runs.migration.lists import read_old_list


def stored_spec(record: DataRecord) -> DataSpec:
    """The spec that loads the images of a stored run, by the rules that found them."""
    if record.from_arrays:
        raise UserError(
            f"This run was trained on arrays ('{record.source}'), and a run stores no images. "
            "Call skcl.train from Python with the same skcl.Data."
        )
    spec = DataSpec(record.source, record.cut, record.subset_seed or 0, record.image_size, **record.options)
    return replace(spec, rules=_rules(record))


def continued(record: DataRecord, spec: DataSpec) -> DataSpec:
    """`spec` as a command must load it that goes on with a stored run, or adds seeds beside it.

    A spec with other options asks for other data, and keeps today's rules. Lists may have moved with their folder.
    """

    def reading(options: dict[str, object]) -> dict[str, object]:
        options = {"pixel_max": WHITE_OF_16_BITS} | options
        return {name: name in PATH_OPTIONS or value for name, value in options.items()}

    return replace(spec, rules=_rules(record)) if reading(stored_options(spec)) == reading(record.options) else spec


def stored_decoding(record: DataRecord) -> Decoding:
    """How new images must be decoded for a stored run or an export: as its test images were."""
    return _rules(record).decoding(record.image_size, record.options.get("pixel_max"))


def _rules(record: DataRecord) -> Rules:
    if record.folder_rules not in _RULES:
        raise UserError(f"This run read its data by rules {record.folder_rules}, from a newer skcl. Upgrade skcl.")
    rules = _RULES[record.folder_rules]
    return replace(rules, framing=record.framing, allows_empty_classes=0 in record.class_counts)


def _held_out_by_digest(labels: np.ndarray, digests: np.ndarray, share: float) -> np.ndarray:
    """The first `share` of each class in the order of the digests, which depend on the image size."""
    held_out = np.zeros(len(labels), dtype=bool)
    for members in np.split(np.lexsort((digests, labels)), np.cumsum(np.bincount(labels))[:-1]):
        held_out[members[: min(max(1, round(len(members) * share)), len(members) - 1)]] = True
    return held_out


def _half_b_by_digest(labels: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """Every second image, class by class in the order of the digests, with no regard to copies."""
    in_half_b = np.zeros(len(labels), dtype=bool)
    in_half_b[np.lexsort((digests, labels))[1::2]] = True
    return in_half_b


def _rgb_without_profiles(file: Image.Image, pixel_max: int | None) -> tuple[Image.Image, int]:
    """Colour profiles are ignored, and `pixel_max` applies to grey images only."""
    picture, level = ImageOps.exif_transpose(file), NO_LEVEL
    if picture.mode.startswith("I;16") or (picture.mode, file.format) == ("I", "PPM"):
        values = np.asarray(picture).astype(np.int32)
        level = int(values.max())
        picture = Image.fromarray(
            (values * 256 // ((pixel_max or WHITE_OF_16_BITS) + 1)).clip(max=255).astype(np.uint8)
        )
    elif picture.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB"), level


_RELEASE_0_2 = Rules(
    version=2,
    reads_heic=False,
    refuses_doubtful_data=False,
    to_rgb=_rgb_without_profiles,
    hold_out=_held_out_by_digest,
    half_b=_half_b_by_digest,
    read_list=read_old_list,
)
_RELEASE_0_1 = replace(
    _RELEASE_0_2,
    version=1,
    follows_links_in_classes=False,
    passes_over_own_output=False,
    finds_splits_in_longer_names=False,
    uses_validation_folder=False,
)
_RULES = {rules.version: rules for rules in (_RELEASE_0_1, _RELEASE_0_2, TODAY)}
