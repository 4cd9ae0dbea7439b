"""An image is read as a viewer shows it, or named."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageCms

from skcl.data.loading import load_dataset
from skcl.data.pictures import Decoding, square_pixels
from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.inference.given_images import GivenImages
from skcl.runs.migration.data import stored_decoding, stored_spec
from tests.support.images import load, write_images


def read_picture(path, size, pixel_max=None):
    (pixels,) = GivenImages([path]).pixels(Decoding(size, pixel_max))
    return pixels


@pytest.mark.parametrize(
    ("picture", "suffix", "colour"),
    [
        (Image.new("L", (50, 20), 77), "png", [77] * 3),
        (Image.new("I;16", (9, 9), 77 * 257), "png", [77] * 3),
        (Image.new("RGBA", (9, 40), (0, 0, 0, 0)), "png", [255] * 3),
        (Image.new("CMYK", (64, 48), (255, 0, 0, 0)), "tif", [0, 255, 255]),
        (Image.new("RGB", (64, 48), (0, 0, 255)), "gif", [0, 0, 255]),
        (Image.new("L", (64, 48), 0), "avif", [0, 0, 0]),
    ],
)
def test_pictures_of_any_mode_and_size(picture, suffix, colour, tmp_path):
    picture.save(tmp_path / f"picture.{suffix}")
    assert np.array_equal(read_picture(tmp_path / f"picture.{suffix}", 16), np.full((16, 16, 3), colour))


def test_a_photograph_is_turned_upright_and_cropped_to_its_centre(tmp_path):
    sideways = Image.new("L", (3000, 2000), 0)
    sideways.paste(255, (500, 0, 1500, 2000))
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held upright
    sideways.save(tmp_path / "photo.jpg", exif=exif)
    pixels = read_picture(tmp_path / "photo.jpg", 16)
    assert pixels[1:7].min() > 240 and pixels[9:].max() < 15


@pytest.mark.parametrize("highest", [65535, 4095])
def test_a_16_bit_pgm_is_read_by_its_own_range(tmp_path, highest):
    (path := tmp_path / "scan.pgm").write_bytes(b"P5 2 2 %d\n" % highest + (highest // 2).to_bytes(2) * 4)
    assert np.array_equal(read_picture(path, 8), np.full((8, 8, 3), 127))


def deep_png(path, values):
    """Pillow writes no 16-bit colour. `values` is [H, W, C]."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b""))


def deep_tiff(path, values, order="<", deflate=False, zero_is_white=False):
    height, width, channels = values.shape
    data = values.astype(order + "u2").tobytes()
    data = zlib.compress(data) if deflate else data
    colours = 2 if channels == 3 else int(not zero_is_white)
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: colours, 273: 122, 277: channels}
    tags |= {278: height, 279: len(data)}
    entries = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    path.write_bytes(start + entries + bytes(4) + data)


def deep_ppm(path, values):
    path.write_bytes(b"P6 8 8 65535\n" + values.astype(">u2").tobytes())


def opaque(values):
    return np.concatenate([values, np.full_like(values[..., :1], 65535)], axis=2)


TWELVE_BITS = np.random.default_rng(0).integers(4096, size=(8, 8, 3))
DEEP = {
    "grey png": (1, deep_png),
    "grey png with alpha": (1, lambda path, values: deep_png(path, opaque(values))),
    "png": (3, deep_png),
    "png with alpha": (3, lambda path, values: deep_png(path, opaque(values))),
    "tiff": (3, deep_tiff),
    "big-endian tiff": (3, lambda path, values: deep_tiff(path, values, ">")),
    "compressed tiff": (3, lambda path, values: deep_tiff(path, values, ">", deflate=True)),
    "inverted tiff": (1, lambda path, values: deep_tiff(path, 4095 - values, zero_is_white=True)),
    "ppm": (3, deep_ppm),
}


@pytest.mark.parametrize("kind", DEEP)
def test_twelve_bits_in_sixteen_are_read_whole_or_refused(tmp_path, kind):
    channels, write = DEEP[kind]
    write(path := tmp_path / "scan", values := TWELVE_BITS[..., :channels])
    assert np.array_equal(read_picture(path, 8, 4095), np.broadcast_to(values // 16, (8, 8, 3)))
    with pytest.raises(UserError, match="--pixel-max 4095"):
        read_picture(path, 8)
    with Image.open(path) as file, pytest.raises(UserError, match="--pixel-max 4095"):
        square_pixels(file, Decoding(8))


def write_scans(root, highest):
    generator = np.random.default_rng(0)
    for index in range(10):
        (folder := root / "ab"[index % 2]).mkdir(exist_ok=True)
        values = generator.integers(highest + 1, size=(9, 9, 3))
        values[0, 0] = 65535
        deep_png(folder / f"{index}.png", values)
    return root


def test_the_range_is_judged_by_the_bulk_of_the_values_and_moves_no_split(tmp_path):
    with pytest.raises(UserError, match="--pixel-max 4095"):
        load(write_scans(tmp_path, 4095))
    bright, dark, clipped = (load(tmp_path, pixel_max=white) for white in (4095, 65535, 1023))
    assert bright.warnings == dark.warnings == () and "--pixel-max 1023" in clipped.warnings[0]
    assert np.median(dark.train.images) < 10 < 100 < np.median(bright.train.images)
    assert list(bright.test.names) == list(dark.test.names) == list(clipped.test.names)


def test_a_model_of_full_range_images_takes_a_dark_one(tmp_path):
    record = DataRecord.of(load(write_scans(tmp_path, 65535)))
    deep_png(tmp_path / "night.png", TWELVE_BITS)
    assert next(GivenImages([tmp_path / "night.png"]).pixels(stored_decoding(record))).max() < 20


@pytest.mark.parametrize("orientation", [b"\x03\0\x01\0\0\0\x06\0\0\0", b"\x02\0\x02\0\0\x006\0\0\0"])
def test_tags_of_a_wrong_type_do_not_stop_a_photograph_from_being_turned(tmp_path, orientation):
    # The resolution, which must be a fraction, is the text "72".
    tags = b"\x12\x01" + orientation + b"\x1a\x01\x02\0\x03\0\0\x0072\0\0"
    sideways = Image.new("L", (64, 64), 0)
    sideways.paste(255, (0, 0, 32, 64))
    sideways.save(tmp_path / "photo.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\x02\0" + tags + bytes(4))
    pixels = read_picture(tmp_path / "photo.jpg", 16)
    assert pixels[:6].min() > 240 and pixels[10:].max() < 15


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone_once(tmp_path, suffix, orientation):
    upright = np.kron(np.array([[0, 80], [160, 240]]), np.ones((8, 8))).astype(np.uint8)
    turned = (upright, upright[:, ::-1], upright[::-1, ::-1], upright[::-1])
    turned += (upright.T, np.rot90(upright), upright[::-1, ::-1].T, np.rot90(upright, -1))
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(turned[orientation - 1]).save(path := tmp_path / f"photo.{suffix}", exif=exif)
    assert np.abs(read_picture(path, 16)[..., 0] - upright.astype(int)).mean() < 5


def swapped_profile():
    """sRGB under another name, with the red and the blue primary exchanged."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    return profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))


@pytest.mark.parametrize(
    ("profile", "shown"), [(swapped_profile(), [30, 90, 200]), (b"damaged", [200, 90, 30])], ids=["whole", "damaged"]
)
def test_a_colour_profile_is_applied(tmp_path, profile, shown):
    Image.new("RGB", (9, 9), (200, 90, 30)).save(tmp_path / "photo.png", icc_profile=profile)
    assert np.abs(read_picture(tmp_path / "photo.png", 8) - np.array(shown)).max() <= 1


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_heic_is_read(tmp_path, name):
    from pillow_heif import from_pillow

    from_pillow(Image.new("RGB", (64, 64), (200, 90, 30))).save(write_images(tmp_path, "a/*5.png", "b/*5.png") / name)
    assert np.abs(read_picture(tmp_path / name, 8) - np.array([200, 90, 30])).max() <= 4
    (tmp_path / name).rename(tmp_path / "a" / name)
    assert sum(map(len, load(tmp_path).splits.values())) == 11


def test_a_stored_run_keeps_the_files_and_the_pixels_that_it_began_with(tmp_path):
    write_images(tmp_path, *(f"{split}/{name}/0.png" for split in ("train", "test") for name in "ab"))
    Image.new("RGB", (9, 9), (200, 90, 30)).save(tmp_path / "train/a/0.png", icc_profile=swapped_profile())
    deep_png(tmp_path / "train/b/0.png", np.full((9, 9, 3), 4095))
    record = replace(DataRecord.of(load(tmp_path, pixel_max=4095)), folder_rules=2)
    (tmp_path / "train/a/IMG_1.HEIC").write_text("passed over")
    assert load_dataset(stored_spec(record)).train.images[:, 0, 0].tolist() == [[200, 90, 30], [15, 15, 15]]


def test_an_image_that_memory_cannot_hold_is_named(tmp_path, monkeypatch):
    Image.new("1", (2000, 2000)).save(tmp_path / "huge.png")
    monkeypatch.setattr("skcl.data.pictures.machine_memory", lambda: 10**7)
    with pytest.raises(UserError, match=r"huge\.png .*memory"):
        read_picture(tmp_path / "huge.png", 8)
