"""Photos whose colour, lens or layout is told by something other than a profile. Each holds four flat quarters."""

import io
import struct
import sys

import av
import cv2
import numpy as np
import OpenImageIO
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from svbrdf.errors import UserError
from svbrdf.io.photos import photo_size, read_photo

QUARTERS = np.array([[[0.5, 0.1, 0.05], [0.1, 0.4, 0.1]], [[0.05, 0.1, 0.6], [0.18, 0.18, 0.18]]])
LINEAR = QUARTERS.repeat(16, 0).repeat(24, 1)
NOISE = np.random.default_rng(0).integers(0, 256, (32, 48, 3), dtype=np.uint8)
# The published matrices from linear sRGB.
P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
REC2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
ADOBE = np.array([[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]])
AP1 = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])
REC2020_XY = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329)


def srgb(linear):
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def pq(linear):
    power = (linear * 0.0203) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(linear):
    scene = 0.265 * linear
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.178833 * np.log(np.abs(12 * scene - 0.284669)) + 0.559911)


def picture(stored):
    return Image.fromarray((stored * 255).round().astype(np.uint8))


def assert_quarters(path, tolerance=0.01, expected=QUARTERS):
    pixels = read_photo(path).pixels
    assert pixels.shape[1:] == photo_size(path) == (32, 48)
    np.testing.assert_allclose(pixels[:, 8::16, 12::24].permute(1, 2, 0), expected, atol=tolerance)


def with_code_points(content, primaries, transfer):
    start = content.index(b"nclx") + 4
    return content[:start] + struct.pack(">HH", primaries, transfer) + content[start + 4 :]


CODED = [
    (12, 13, srgb(LINEAR @ P3.T)),
    (9, 13, srgb(LINEAR @ REC2020.T)),
    (9, 16, pq(LINEAR @ REC2020.T)),
    (9, 18, hlg(LINEAR @ REC2020.T)),
    (1, 1, 1.099 * LINEAR**0.45 - 0.099),
    (1, 8, LINEAR),
    (2, 2, srgb(LINEAR)),
]


@pytest.mark.parametrize(("primaries", "transfer", "stored"), CODED, ids=[f"{p}-{t}" for p, t, _ in CODED])
def test_code_points_in_heic_avif_and_png(tmp_path, primaries, transfer, stored):
    heif = pytest.importorskip("pillow_heif")
    deep = heif.from_bytes("RGB;16", (48, 32), (stored * 65535).round().astype("<u2").tobytes())
    tags = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    deep.save(tmp_path / "a.heic", quality=-1, chroma=444, save_nclx_profile=True, full_range_flag=1, **tags)
    picture(stored).save(avif := io.BytesIO(), "AVIF", quality=100, subsampling="4:4:4", speed=10)
    (tmp_path / "a.avif").write_bytes(with_code_points(avif.getvalue(), primaries, transfer))
    (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, 1]))
    picture(stored).save(tmp_path / "a.png", pnginfo=chunks)
    for path in tmp_path.iterdir():
        assert_quarters(path, 0.03 if transfer == 16 else 0.015)


def test_pq_keeps_light_above_white_and_unknown_code_points_warn(tmp_path, caplog):
    for name, transfer in (("pq.png", 16), ("log.png", 9)):
        (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([9, transfer, 0, 1]))
        picture(pq(np.full((4, 4, 3), 4.0))).save(tmp_path / name, pnginfo=chunks)
    assert read_photo(tmp_path / "pq.png").pixels.mean() == pytest.approx(4, rel=0.02) and not caplog.text
    read_photo(tmp_path / "log.png")
    assert "log.png: its colour space (primaries 9, transfer 9) cannot be applied" in caplog.text


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_is_read(tmp_path, bits):
    levels = (srgb(LINEAR)[..., ::-1] * (2**bits - 1)).round().astype(np.uint16)
    cv2.imwrite(tmp_path / "a.avif", levels, [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, 100])
    assert_quarters(tmp_path / "a.avif")
    ramp = np.arange(1024, dtype=np.uint16).reshape(16, 64, 1).repeat(3, 2)
    cv2.imwrite(tmp_path / "a.avif", ramp, [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, 100])
    np.testing.assert_allclose(
        read_photo(tmp_path / "a.avif", "linear").pixels[0] * (2**bits - 1), ramp[..., 0], atol=0.1
    )


@pytest.mark.parametrize("compression", ["lzma", "zstd"])
def test_tiff_in_a_newer_compression_is_read_upright(tmp_path, compression):
    picture(np.rot90(srgb(LINEAR))).save(tmp_path / "a.tif", compression=compression, tiffinfo={274: 6})
    assert_quarters(tmp_path / "a.tif")


@pytest.mark.parametrize("gamma", [1.0, 1.8, 2.2])
@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_deep_grey_with_a_profile_keeps_its_depth(tmp_path, caplog, name, gamma):
    head = struct.pack(
        ">I4xI4s4s4s12x4s28x3I48x", 160, 0x02100000, b"mntr", b"GRAY", b"XYZ ", b"acsp", 63190, 65536, 54061
    )
    profile = head + struct.pack(">I4sII4s4xIH2x", 1, b"kTRC", 144, 14, b"curv", 1, round(256 * gamma))
    ramp = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    Image.fromarray(ramp).save(tmp_path / name, icc_profile=profile)
    pixels = read_photo(tmp_path / name).pixels[0].numpy()
    assert len(np.unique(pixels)) > 60_000 and not caplog.text
    np.testing.assert_allclose(pixels, (ramp / 65535) ** (round(256 * gamma) / 256), atol=1e-4)


def test_avif_is_turned(tmp_path):
    (exif := Image.Exif())[274] = 6
    picture(np.rot90(srgb(LINEAR))).save(tmp_path / "a.avif", quality=100, subsampling="4:4:4", exif=exif)
    assert_quarters(tmp_path / "a.avif", 0.015)


def test_avif_gives_the_same_without_the_extra(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    picture(srgb(LINEAR @ P3.T)).save(avif := io.BytesIO(), "AVIF", quality=100, subsampling="4:4:4", speed=10)
    (tmp_path / "a.avif").write_bytes(with_code_points(avif.getvalue(), 12, 13))
    assert_quarters(tmp_path / "a.avif", 0.015)
    assert not caplog.text


def test_avif_with_alpha_or_several_frames_is_read(tmp_path):
    frame = picture(srgb(LINEAR)).convert("RGBA")
    frame.putalpha(200)
    frame.save(tmp_path / "a.avif", quality=100, subsampling="4:4:4", speed=10)
    frame.save(tmp_path / "b.avif", quality=100, subsampling="4:4:4", speed=10, save_all=True, append_images=[frame])
    for path in tmp_path.iterdir():
        assert_quarters(path, 0.015)


@pytest.mark.parametrize("format", ["mp4", "mov", "matroska", "avi", "mpegts"])
def test_a_video_is_called_one_whatever_its_name(tmp_path, format):
    with av.open(tmp_path / "sweep.bin", "w", format) as container:
        stream = container.add_stream("mpeg4", rate=10, width=48, height=32)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(NOISE, "rgb24")), *stream.encode()])
    with pytest.raises(UserError, match=r"sweep\.bin is a video.*`svbrdf scan`"):
        read_photo(tmp_path / "sweep.bin")


@pytest.mark.parametrize(
    ("gamma", "green", "marked_srgb", "stored"),
    [
        (1, None, False, LINEAR),
        (1 / 1.8, None, False, LINEAR ** (1 / 1.8)),
        (0.45455, (0.21, 0.71), False, (LINEAR @ ADOBE.T) ** (1 / 2.2)),
        (0.45455, (0.3, 0.6), False, srgb(LINEAR)),
        (1, None, True, srgb(LINEAR)),
    ],
    ids=["linear", "gamma 1.8", "Adobe RGB", "sRGB as editors describe it", "the sRGB chunk wins"],
)
def test_png_gamma_and_chromaticities(tmp_path, gamma, green, marked_srgb, stored):
    (chunks := PngImagePlugin.PngInfo()).add(b"gAMA", struct.pack(">I", round(gamma * 1e5)))
    if green:
        points = (0.3127, 0.329, 0.64, 0.33, *green, 0.15, 0.06)
        chunks.add(b"cHRM", struct.pack(">8I", *(round(value * 1e5) for value in points)))
    if marked_srgb:
        chunks.add(b"sRGB", b"\0")
    picture(stored).save(tmp_path / "a.png", pnginfo=chunks)
    assert_quarters(tmp_path / "a.png", 0.004)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(("space", "index", "adobe"), [(65535, "R03", True), (2, None, True), (65535, None, False)])
def test_adobe_rgb_by_exif(tmp_path, suffix, space, index, adobe):
    (exif := Image.Exif())[0x8769] = {0xA001: space} | ({0xA005: {1: index}} if index else {})
    stored = (LINEAR @ ADOBE.T) ** (1 / 2.2) if adobe else srgb(LINEAR)
    picture(stored).save(tmp_path / f"a{suffix}", exif=exif.tobytes(), quality=98)
    assert_quarters(tmp_path / f"a{suffix}", 0.015)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize(
    ("tags", "focal"),
    [
        ({0xA20E: 48 / 22.3 * 25.4}, 56.5),
        ({0xA20E: 6000 / 2.23, 0xA20F: 6000 / 2.23, 0xA210: 3, 0xA002: 6000, 0xA003: 4000}, 56.5),
        ({0xA20E: 48 / 22.3, 0xA210: 4, 0xA405: 0}, 56.5),
        ({0xA20E: 48 / 22.3, 0xA210: 4, 0xA405: 50}, 50),
        ({0xA20E: 6000 / 22.3 * 25.4}, None),
        ({}, None),
    ],
    ids=["inches", "shrunk since", "35 mm tag of 0", "35 mm tag", "no such sensor", "no sensor"],
)
def test_focal_length_from_the_sensor(tmp_path, suffix, tags, focal):
    (exif := Image.Exif())[0x8769] = {0x920A: 35.0} | tags
    Image.fromarray(NOISE).save(tmp_path / f"a{suffix}", exif=exif.tobytes())
    assert read_photo(tmp_path / f"a{suffix}").focal_35mm == pytest.approx(focal, abs=0.1)


@pytest.mark.parametrize(
    ("matrix", "attributes"), [(REC2020, {"chromaticities": REC2020_XY}), (AP1, {"colorInteropID": "lin_ap1_scene"})]
)
def test_exr_primaries_leave_bright_values_unclipped(tmp_path, matrix, attributes):
    exr = pytest.importorskip("OpenEXR")
    exr.File(attributes, {"RGB": (4 * LINEAR @ matrix.T).astype(np.float32)}).write(str(tmp_path / "a.exr"))
    assert_quarters(tmp_path / "a.exr", 0.002, 4 * QUARTERS)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_luminance_chroma_exr_is_refused(tmp_path, step):
    exr, types = pytest.importorskip("OpenEXR"), pytest.importorskip("Imath")
    luminance = LINEAR @ [0.2126, 0.7152, 0.0722]
    chroma = (LINEAR / luminance[..., None] - 1)[::step, ::step]
    planes = {"Y": (luminance, 1), "RY": (chroma[..., 0], step), "BY": (chroma[..., 2], step)}
    header, half = exr.Header(48, 32), types.PixelType(types.PixelType.HALF)
    header["channels"] = {name: types.Channel(half, every, every) for name, (_, every) in planes.items()}
    file = exr.OutputFile(str(tmp_path / "a.exr"), header)
    file.writePixels({name: plane.astype(np.float16).tobytes() for name, (plane, _) in planes.items()})
    file.close()
    with pytest.raises(UserError, match=r"a\.exr (has the channels|.* a rare kind)"):
        read_photo(tmp_path / "a.exr")


def test_a_float_file_stays_linear_and_says_so_if_its_profile_disagrees(tmp_path, caplog):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(LINEAR[..., 0].astype(np.float32)).save(tmp_path / "a.tif", icc_profile=profile)
    assert_quarters(tmp_path / "a.tif", 1e-6, QUARTERS[..., [0, 0, 0]])
    assert "its profile has a curve" in caplog.text


@pytest.mark.parametrize("compression", ["tiff_lzw", "jpeg", "packbits", "tiff_adobe_deflate"])
def test_tiff_compressions(tmp_path, compression):
    picture(srgb(LINEAR)).save(tmp_path / "a.tif", compression=compression)
    assert_quarters(tmp_path / "a.tif", 0.015)


def test_a_sixteen_bit_tiff_in_which_zero_is_white(tmp_path):
    inverted = (65535 * (1 - srgb(LINEAR[..., 1]))).round().astype(np.uint16)
    Image.fromarray(inverted).save(path := tmp_path / "a.tif")
    path.write_bytes(path.read_bytes().replace(struct.pack("<HHII", 262, 3, 1, 1), struct.pack("<HHII", 262, 3, 1, 0)))
    assert_quarters(path, 1e-4, QUARTERS[..., [1, 1, 1]])


def test_jpeg_xl(tmp_path):
    image = OpenImageIO.ImageBuf(NOISE)
    image.specmod()["compression"] = "jpegxl:100"
    assert image.write(str(tmp_path / "a.jxl"))
    np.testing.assert_allclose(srgb(read_photo(tmp_path / "a.jxl").pixels[0].numpy()) * 255, NOISE[..., 0], atol=0.6)


@pytest.mark.parametrize("kept", [0.5, 0.98])
def test_a_cut_tiff_whose_directory_comes_first_is_refused(tmp_path, kept):
    Image.fromarray(NOISE).save(path := tmp_path / "cut.tif")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=r"cut\.tif is a damaged or cut"):
        read_photo(path)


def test_a_png_with_half_its_rows_is_refused(tmp_path):
    Image.fromarray(NOISE).save(whole := io.BytesIO(), "PNG")
    Image.fromarray(NOISE[:16]).save(half := io.BytesIO(), "PNG")
    (tmp_path / "half.png").write_bytes(whole.getvalue()[:33] + half.getvalue()[33:])
    with pytest.raises(UserError, match=r"half\.png is a damaged or cut"):
        read_photo(tmp_path / "half.png")
