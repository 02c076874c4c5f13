import io
import struct
import sys
import zlib

import cv2
import numpy as np
import OpenImageIO
import pytest
import torch
from PIL import Image, ImageCms, ImageOps

from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.errors import UserError
from svbrdf.io.images import encode_image, write_image
from svbrdf.io.materials import write_material
from svbrdf.io.materials.strips import write_strip
from svbrdf.io.outputs import OutputFile
from svbrdf.io.photos import find_photos, output_names, photo_size, read_photo

LEVELS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(0, 65536, (24, 40, 3), dtype=np.uint16)
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
P3_PRIMARIES = ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407))
ADOBE_PRIMARIES = ((0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457))


def stored(levels):
    return torch.from_numpy(levels / np.iinfo(levels.dtype).max).permute(2, 0, 1).float()


def assert_srgb(path, levels):
    torch.testing.assert_close(read_photo(path).pixels, srgb_to_linear(stored(np.array(levels))))


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def icc_profile(primaries, curve):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(0.9642, 1, 0.8249)}
    for letter, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary), letter + b"TRC": curve}
    table, body = struct.pack(">I", len(tags)), b""
    for name, content in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(content))
        body += content
    return SRGB_PROFILE[:128].replace(SRGB_PROFILE[:4], struct.pack(">I", 128 + len(table + body)), 1) + table + body


P3 = icc_profile(P3_PRIMARIES, b"para\0\0\0\0\0\3\0\0" + fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045))
ADOBE = icc_profile(ADOBE_PRIMARIES, b"curv\0\0\0\0" + struct.pack(">IHH", 1, 563, 0))
LINEAR_P3 = icc_profile(P3_PRIMARIES, b"curv" + bytes(8))


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def tiff(pixels, extra):
    """An uncompressed 16-bit TIFF. `extra` maps a tag to its type and values."""
    height, width, channels = pixels.shape
    content = pixels.astype("<u2").tobytes()
    tags = {256: (4, [width]), 257: (4, [height]), 258: (3, [16] * channels), 259: (3, [1]), 262: (3, [2])}
    tags |= {273: (4, [8]), 277: (3, [channels]), 278: (4, [height]), 279: (4, [len(content)]), **extra}
    directory = struct.pack("<H", len(tags))
    for tag, (kind, values) in sorted(tags.items()):
        packed = np.array(values, {1: "u1", 2: "u1", 3: "<u2", 4: "<u4", 5: "<u4", 7: "u1"}[kind]).tobytes()
        if len(packed) > 4:
            packed, content = (
                struct.pack("<I", 8 + len(content)),
                content + packed + b"\0" * (len(packed) % 2),
            )
        directory += struct.pack("<HHI4s", tag, kind, len(values) // (2 if kind == 5 else 1), packed)
    return b"II*\0" + struct.pack("<I", 8 + len(content)) + content + directory + b"\0\0\0\0"


def exif_with(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def test_the_same_picture_saved_any_lossless_way_reads_the_same(tmp_path):
    image = Image.fromarray(LEVELS)
    for name in ("a.png", "a.tif", "a.bmp", "a.tga", "a.webp"):
        image.save(tmp_path / name, lossless=True)
    image.save(tmp_path / "lzw.TIFF", compression="tiff_lzw")
    image.save(tmp_path / "tagged.png", icc_profile=SRGB_PROFILE)
    image.save(tmp_path / "really a png é;&.JPG", "PNG")
    image.convert("RGBA").save(tmp_path / "alpha.png")
    image.convert("CMYK").save(tmp_path / "cmyk.tif")
    deep = LEVELS[..., ::-1].astype(np.uint16) * 257
    cv2.imwrite(tmp_path / "deep.png", deep)
    cv2.imwrite(tmp_path / "deep.tif", deep)
    cv2.imwrite(tmp_path / "deep alpha.png", cv2.cvtColor(deep, cv2.COLOR_BGR2BGRA))

    assert_srgb(tmp_path / "a.png", LEVELS)
    photos = find_photos([tmp_path])
    assert len(photos) == 13
    for path in photos:
        assert torch.equal(read_photo(path).pixels, read_photo(tmp_path / "a.png").pixels), path
        assert photo_size(path) == (24, 40)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_all_sixteen_bits_are_kept(tmp_path, suffix, channels):
    cv2.imwrite(tmp_path / f"a{suffix}", DEEP[..., :channels][..., ::-1])
    assert_srgb(tmp_path / f"a{suffix}", DEEP if channels == 3 else DEEP[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("LA", "png"), ("P", "png"), ("1", "png"), ("L", "jpg"), ("CMYK", "jpg")],
)
def test_grey_palette_and_cmyk(tmp_path, mode, suffix):
    Image.fromarray(LEVELS).convert(mode).save(path := tmp_path / f"a.{suffix}")
    with Image.open(path) as image:
        assert_srgb(path, image.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(tmp_path, orientation):
    image = Image.fromarray(LEVELS)
    image.getexif()[274] = orientation
    upright = np.array(ImageOps.exif_transpose(image))
    for name in ("a.png", "a.webp", "a.tif"):
        Image.fromarray(LEVELS).save(tmp_path / name, exif=exif_with(orientation), lossless=True)
    Image.fromarray(LEVELS).save(tmp_path / "lzw.tif", exif=exif_with(orientation), compression="tiff_lzw")
    deep = LEVELS.astype(np.uint16) * 257
    (tmp_path / "deep.tif").write_bytes(tiff(deep, {274: (3, [orientation])}))
    png = encode_image(stored(deep), ".png", 16)
    late_exif = png_chunk(b"eXIf", exif_with(orientation).tobytes()[6:])
    (tmp_path / "deep.png").write_bytes(png[:-12] + late_exif + png[-12:])
    for path in find_photos([tmp_path]):
        assert photo_size(path) == upright.shape[:2], path
        assert_srgb(path, upright)

    Image.fromarray(LEVELS).save(tmp_path / "a.jpg", exif=exif_with(orientation))
    with Image.open(tmp_path / "a.jpg") as jpeg:
        assert_srgb(tmp_path / "a.jpg", ImageOps.exif_transpose(jpeg))


def test_display_p3_is_converted_at_both_depths(tmp_path):
    in_p3 = linear_to_srgb(torch.tensor([0.5, 0.1, 0.05])).numpy() * np.ones((4, 4, 1))
    Image.fromarray((in_p3 * 255).round().astype(np.uint8)).save(tmp_path / "a.png", icc_profile=P3)
    (tmp_path / "a.tif").write_bytes(tiff((in_p3 * 65535).round(), {34675: (7, list(P3))}))
    assert read_photo(tmp_path / "a.png").pixels[:, 0, 0].tolist() == pytest.approx([0.59, 0.083, 0.037], abs=5e-3)
    assert read_photo(tmp_path / "a.tif").pixels[:, 0, 0].tolist() == pytest.approx([0.59, 0.083, 0.037], abs=5e-4)
    assert read_photo(tmp_path / "a.tif", "srgb").pixels[:, 0, 0].tolist() == pytest.approx([0.5, 0.1, 0.05], abs=1e-4)


@pytest.mark.parametrize("profile", [P3, ADOBE, LINEAR_P3], ids=["P3", "Adobe RGB", "linear"])
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_profiles_agree_with_littlecms(tmp_path, profile, name):
    Image.fromarray(LEVELS).save(tmp_path / name, icc_profile=profile)
    with Image.open(tmp_path / name) as image:
        judged = ImageCms.profileToProfile(image, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    expected = srgb_to_linear(stored(np.array(judged)))
    torch.testing.assert_close(read_photo(tmp_path / name).pixels, expected, atol=6e-3, rtol=0)


def test_a_damaged_profile_warns_and_damaged_exif_is_ignored(tmp_path, caplog):
    Image.fromarray(LEVELS).save(tmp_path / "a.png", icc_profile=b"nonsense", exif=b"nonsense")
    assert_srgb(tmp_path / "a.png", LEVELS)
    assert "a.png: its colour profile" in caplog.text


@pytest.mark.parametrize(("encoding", "power"), [("linear", 1), ("gamma22", 2.2)])
def test_a_given_encoding(tmp_path, encoding, power):
    Image.fromarray(LEVELS).save(tmp_path / "a.png")
    torch.testing.assert_close(read_photo(tmp_path / "a.png", encoding).pixels, stored(LEVELS) ** power)


def test_focal_length_and_flash(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({41989: 26, 37385: 0x19})
    Image.fromarray(LEVELS).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(LEVELS).save(tmp_path / "bare.jpg")
    photo, bare = read_photo(str(tmp_path / "a.jpg")), read_photo(tmp_path / "bare.jpg")
    assert (photo.focal_35mm, photo.flash_fired, bare.focal_35mm, bare.flash_fired) == (26, True, None, None)


def test_an_ultra_hdr_jpeg_is_read_as_its_base_image(tmp_path):
    image = OpenImageIO.ImageBuf(np.linspace(0, 3, 32 * 48 * 3, dtype=np.float32).reshape(32, 48, 3))
    image.specmod()["jpeg:ultrahdr"] = 1
    image.specmod()["oiio:ColorSpace"] = "lin_rec709_scene"
    assert image.write(str(tmp_path / "a.jpg"), "half"), image.geterror()
    base, _, gain_map = (tmp_path / "a.jpg").read_bytes().partition(b"\xff\xd9\xff\xd8")
    (tmp_path / "base.jpg").write_bytes(base + b"\xff\xd9")
    assert gain_map and torch.equal(read_photo(tmp_path / "a.jpg").pixels, read_photo(tmp_path / "base.jpg").pixels)


def test_data_after_a_jpeg_is_no_fault(tmp_path):
    (tmp_path / "motion.jpg").write_bytes(encode_image(stored(LEVELS), ".jpg") + b"\0\0\0\x18ftypmp42" * 100)
    assert read_photo(tmp_path / "motion.jpg").pixels.shape == (3, 24, 40)


def test_float_files_are_linear_and_not_clipped(tmp_path):
    exr = pytest.importorskip("OpenEXR")
    radiance = (DEEP / 10000).astype(np.float16)
    exr.File({}, {"RGB": radiance}).write(str(tmp_path / "a.exr"))
    layers = {f"View.Combined.{letter}": radiance[..., index].copy() for index, letter in enumerate("RGB")}
    exr.File({}, layers).write(str(tmp_path / "layers.exr"))
    cv2.imwrite(tmp_path / "a.tif", radiance[..., ::-1].astype(np.float32))
    for path in find_photos([tmp_path]):
        assert photo_size(path) == (24, 40)
        assert torch.equal(read_photo(path).pixels, torch.from_numpy(radiance).permute(2, 0, 1).float())


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_in_an_exr(tmp_path, value):
    radiance = np.ones((4, 4, 3), np.float32)
    radiance[1, 2, 0] = value
    pytest.importorskip("OpenEXR").File({}, {"RGB": radiance}).write(str(tmp_path / "a.exr"))
    with pytest.raises(UserError, match=r"a\.exr has NaN or infinite values \(1\)"):
        read_photo(tmp_path / "a.exr")


@pytest.mark.parametrize("bits", [8, 16])
def test_heic_is_turned_once_and_follows_its_profile(tmp_path, bits):
    heif = pytest.importorskip("pillow_heif")
    in_p3 = np.zeros((64, 96, 3))
    in_p3[:32] = linear_to_srgb(torch.tensor([0.5, 0.1, 0.05])).numpy()
    levels = (in_p3 * (2**bits - 1)).round().astype(f"uint{bits}")
    image = heif.from_bytes("RGB" if bits == 8 else "RGB;16", (96, 64), levels.tobytes())
    image.info["icc_profile"] = P3
    image.save(tmp_path / "a.HEIC", quality=-1, chroma=444, exif=exif_with(6).tobytes())
    pixels = read_photo(tmp_path / "a.HEIC").pixels
    assert photo_size(tmp_path / "a.HEIC") == pixels.shape[1:] == (96, 64)
    assert pixels[:, 48, 56].tolist() == pytest.approx([0.59, 0.083, 0.037], abs=0.015)
    assert pixels[:, 48, 8].max() < 0.01


def test_dng_is_linear_and_upright(tmp_path):
    pytest.importorskip("rawpy")
    mosaic = np.full((64, 96, 1), 0.1 * 65535)
    mosaic[:32] *= 4
    tags = {262: (3, [32803]), 274: (3, [6]), 33421: (3, [2, 2]), 33422: (1, [0, 1, 1, 2])}
    tags |= {50706: (1, [1, 4, 0, 0]), 50708: (2, list(b"Test camera\0")), 50717: (4, [65535])}
    tags |= {50728: (5, [1, 1] * 3), 41989: (3, [26])}
    (tmp_path / "a.dng").write_bytes(tiff(mosaic, tags))
    photo = read_photo(tmp_path / "a.dng")
    assert photo_size(tmp_path / "a.dng") == photo.pixels.shape[1:] == (96, 64)
    assert photo.pixels[:, 48, [8, 56]].flatten().tolist() == pytest.approx([0.1, 0.4] * 3, abs=2e-3)
    assert photo.focal_35mm == 26


def test_a_dng_in_jpeg_xl_is_not_called_damaged(tmp_path):
    pytest.importorskip("rawpy")
    tags = {259: (3, [52546]), 262: (3, [34892]), 50706: (1, [1, 7, 0, 0]), 50708: (2, list(b"Test camera\0"))}
    (tmp_path / "a.dng").write_bytes(tiff(DEEP, tags))
    with pytest.raises(UserError, match=r"a\.dng is RAW with a compression .* JPEG XL"):
        read_photo(tmp_path / "a.dng")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(100))
    with pytest.raises(UserError, match=r"a\.jpg.*'heic' extra"):
        read_photo(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"shopping list", "not an image"),
    ],
)
@pytest.mark.parametrize("function", [read_photo, photo_size])
def test_files_that_are_no_image(tmp_path, content, cause, function):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UserError, match=rf"a\.png.*{cause}"):
        function(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["8.png", "16.png", "8.jpg", "8.tif", "16.tif", "8.webp", "8.exr"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_cut_file_gives_one_message(tmp_path, capfd, name, kept):
    path = tmp_path / name
    if path.suffix == ".webp":
        Image.fromarray(LEVELS).save(path)
    else:
        write_image(path, stored(DEEP), int(path.stem))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"{name} is a damaged or cut"):
        read_photo(path)
    assert capfd.readouterr() == ("", "")


def test_a_name_that_is_not_utf8(tmp_path):
    write_image(path := tmp_path / "caf\udce9.png", stored(LEVELS))
    assert_srgb(path, LEVELS)


@pytest.mark.parametrize("dtype", ["uint16", "float"])
@pytest.mark.parametrize(("attribute", "value"), [("planarconfig", "separate"), ("tiff:bigtiff", 1)])
def test_planar_and_big_tiffs(tmp_path, dtype, attribute, value):
    image = OpenImageIO.ImageBuf(DEEP)
    image.specmod()[attribute] = value
    assert image.write(str(tmp_path / "a.tif"), dtype)
    torch.testing.assert_close(read_photo(tmp_path / "a.tif", "linear").pixels, stored(DEEP))


def test_radiance_files_are_found_and_linear(tmp_path):
    cv2.imwrite(tmp_path / "a.hdr", np.full((8, 12, 3), (0.5, 1, 2), np.float32))
    assert read_photo(*find_photos(tmp_path)).pixels[:, 4, 4].tolist() == pytest.approx([2, 1, 0.5], rel=0.02)


def test_avif_is_read(tmp_path):
    Image.new("RGB", (40, 24), (200, 100, 50)).save(tmp_path / "a.avif", quality=100)
    pixels = linear_to_srgb(read_photo(tmp_path / "a.avif").pixels) * 255
    assert pixels.shape == (3, 24, 40) and pixels[:, 9, 9].tolist() == pytest.approx([200, 100, 50], abs=3)


def test_a_jpeg_with_stray_bytes_is_read_unless_it_is_cut(tmp_path):
    content = encode_image(stored(LEVELS), ".jpg")
    (tmp_path / "stray.jpg").write_bytes(content.replace(b"\xff\xda", b"\0\0\0\xff\xda", 1))
    assert read_photo(tmp_path / "stray.jpg").pixels.shape == (3, 24, 40)
    (tmp_path / "both.jpg").write_bytes((tmp_path / "stray.jpg").read_bytes()[:-500])
    with pytest.raises(UserError, match="damaged or cut"):
        read_photo(tmp_path / "both.jpg")


def test_the_pixel_limit_is_checked_from_the_header(tmp_path):
    def claiming(width, height):
        png = encode_image(stored(LEVELS))
        header = png_chunk(b"IHDR", struct.pack(">II", width, height) + png[24:29])
        # Without the padding, the decoder would see that so small a file cannot hold so many pixels.
        (tmp_path / "a.png").write_bytes(png[:8] + header + png[33:-12] + png_chunk(b"paDd", bytes(10**7)) + png[-12:])
        return tmp_path / "a.png"

    assert photo_size(claiming(16384, 12288)) == (12288, 16384)
    with pytest.raises(UserError, match="60000 × 50000 pixels, above the limit of 268 megapixels"):
        read_photo(claiming(60000, 50000))


def test_finding_photos(tmp_path, make_material):
    for name in (
        "b.JPG",
        "a.png",
        "sub/a.heic",
        ".hidden.png",
        "._a.png",
        "notes.txt",
        ".git/c.png",
        "Thumbs.db",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write_material(tmp_path / "earlier result", make_material())
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    found = find_photos([tmp_path / "notes.txt", str(tmp_path), tmp_path / "a.png"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == [
        "notes.txt",
        "a.png",
        "b.JPG",
        "sub/a.heic",
    ]
    with pytest.raises(UserError, match=r"gone\.png does not exist"):
        find_photos([tmp_path / "gone.png"])
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="holds no photos"):
        find_photos([tmp_path / "empty"])


def test_results_are_left_out_and_photos_among_them_are_not(tmp_path, make_material):
    write_material(tmp_path, make_material())
    write_image(tmp_path / "preview.png", stored(LEVELS))
    write_strip(tmp_path / "sub/strip.png", make_material())
    with OutputFile(tmp_path / "sub/figure.png", command="test").writing() as path:
        write_image(path, stored(LEVELS))
    with pytest.raises(UserError, match="only maps and earlier results"):
        find_photos(tmp_path)

    with OutputFile(tmp_path / "sub/shot.png", command="rectify").writing() as path:
        write_image(path, stored(LEVELS))
    names = [
        "IMG_1.jpg",
        "rough_wall.jpg",
        "metal_wall.jpg",
        *(f"floor_{letter}.jpg" for letter in "abcdefghijklmnopqr"),
    ]
    for name in names:
        (tmp_path / name).touch()
    assert find_photos(tmp_path) == [tmp_path / name for name in (*sorted(names), "sub/shot.png")]


@pytest.mark.parametrize(("name", "rows", "photos"), [("a.png", 1, 1), ("a.jpg", 1, 5), ("a.tif", 2, 0)])
def test_a_strip_is_no_photo(tmp_path, make_material, name, rows, photos):
    normal, diffuse, roughness, specular = make_material().maps
    tiles = [*[diffuse] * photos, (normal + 1) / 2, diffuse, roughness.expand(3, -1, -1), specular]
    write_image(tmp_path / name, torch.cat(tiles, 2).repeat(1, rows, 1))
    write_strip(tmp_path / "ours.png", make_material((20, 30)))
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match=f"{path.name} is a strip, not a photo"):
            read_photo(path)


@pytest.mark.parametrize("color", [(0.5, 0.5, 0.5), (0.5, 0.5, 0.95), (0.6, 0.4, 0.2)])
def test_a_wide_photo_is_no_strip(tmp_path, color):
    write_image(tmp_path / "a.png", torch.tensor(color)[:, None, None] + 0.03 * stored(LEVELS).repeat(1, 1, 3))
    assert read_photo(tmp_path / "a.png").pixels.shape == (3, 24, 120)


def test_output_names_never_collide():
    assert output_names(["a.jpg", "x/A.png", "a-2.jpg", "a.tif"]) == ["a", "A-3", "a-2", "a-4"]
    assert output_names(["café.jpg", "cafe\u0301.png"]) == ["café", "cafe\u0301-2"]
    assert output_names(["...jpg", "con.png", "a:b.png", "R&D; 1.png"]) == [
        "unnamed",
        "_con",
        "a_b",
        "R&D; 1",
    ]
