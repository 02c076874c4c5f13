import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from scripts.simulated_scans import write_video
from svbrdf import UserError
from svbrdf.color import linear_to_srgb, srgb_to_linear
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.io.photos import read_photo
from svbrdf.io.videos import read_frames

PICTURE = np.full((64, 96, 3), 128, np.uint8)
PICTURE[:32, :32] = 200, 90, 40


def write_stored(path, picture=PICTURE, *, matrix="ITU601", start=0, title="", prepare=lambda stream: None):
    """Four frames as they are given, with no colour tags. `start` is in tenths of a second."""
    with av.open(path, "w") as container:
        container.metadata["title"] = title
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast"})
        stream.height, stream.width = picture.shape[:2]
        prepare(stream)
        frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p", dst_colorspace=matrix)
        for frame.pts in range(start, start + 4):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def levels(frame):
    return (255 * linear_to_srgb(frame.photo().pixels)).permute(1, 2, 0).numpy()


@pytest.mark.parametrize(
    ("name", "codec", "rotation"),
    [("a.mp4", "libx264", 0), ("b.MOV", "libx265", -90), ("c.mp4", "libx264", 90), ("d.mov", "libx264", 180)],
)
def test_frames_come_upright_and_in_their_colours(tmp_path, name, codec, rotation):
    frames = list(read_frames(write_video(tmp_path / name, [PICTURE] * 3, codec=codec, rotation=rotation, rate=10)))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.1, 0.2])
    assert frames[0].size == (64, 96) and frames[0].grey(48).shape == (32, 48) and frames[0].grey(48)[4, 4] < 120
    wanted = srgb_to_linear(torch.tensor([200, 90, 40]) / 255)
    assert frames[2].photo().pixels[:, 8, 8].tolist() == pytest.approx(wanted.tolist(), abs=0.02)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_and_mirrored_as_a_player_does(tmp_path, turns, mirrored):
    video = write_stored(tmp_path / "a.mp4", prepare=lambda stream: stream.set_display_rotation(90 * turns, mirrored))
    frame, shown = next(read_frames(video)), np.rot90(PICTURE, turns)[:, :: -1 if mirrored else 1]
    assert frame.size == frame.grey(96).shape == shown.shape[:2] and np.abs(levels(frame) - shown).mean() < 3


def test_pixels_are_made_square_before_the_turn(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(127, 96)
        stream.set_display_rotation(90)

    frame = next(read_frames(write_stored(tmp_path / "a.mp4", prepare=prepare)))
    assert frame.size == frame.photo().pixels.shape[1:] == (127, 64) and frame.grey(64).shape == (64, 32)
    assert levels(frame)[-8, 8] == pytest.approx([200, 90, 40], abs=3)


@pytest.mark.parametrize(("size", "matrix"), [((720, 1280), "ITU709"), ((480, 640), "ITU601")])
def test_untagged_colour_follows_from_the_size(tmp_path, size, matrix):
    video = write_stored(tmp_path / "a.mp4", np.full((*size, 3), (40, 170, 60), np.uint8), matrix=matrix)
    frame = next(read_frames(video))
    assert frame.stored.colorspace == 2 and levels(frame)[9, 9] == pytest.approx([40, 170, 60], abs=2)


@pytest.mark.parametrize(("transfer", "cause"), [(2, "Apple Log"), (9, "transfer 9")])
def test_a_log_curve_is_warned_of_once_unless_the_encoding_is_given(tmp_path, caplog, transfer, cause):
    video = write_video(tmp_path / "log.mov", [PICTURE] * 3, tags={"color_primaries": 9, "color_trc": transfer})
    assert next(read_frames(video)).photo("linear").pixels[:, 50, 50].tolist() == pytest.approx([0.5] * 3, abs=0.01)
    assert not caplog.text
    assert len([frame.photo() for frame in read_frames(video)]) == 3 and caplog.text.count(cause) == 1


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_late_timestamps_do_not_make_a_video_long(tmp_path, name):
    frames = read_frames(write_stored(tmp_path / name, start=5000))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3])


def test_a_title_that_is_not_utf8_is_no_fault(tmp_path):
    video = write_stored(tmp_path / "a.mkv", title="bad??")
    video.write_bytes(video.read_bytes().replace(b"bad??", b"bad\xff\xfe"))
    assert len(list(read_frames(video))) == 4


def test_no_command_loads_pyav_before_it_has_a_video():
    code = "import sys, svbrdf.app.server, svbrdf.cli.main as m; m.main(['-h'], standalone_mode=False); "
    subprocess.run([sys.executable, "-c", code + "sys.exit('av' in sys.modules)"], check=True, capture_output=True)


@pytest.mark.parametrize(("transfer", "white"), [(18, 0.75), (16, 0.5807)])
def test_hdr_white_is_white(tmp_path, transfer, white):
    picture = np.full((64, 64, 3), round(65535 * white), np.uint16)
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9}
    # With under three frames, x265 leaves their times undefined.
    video = write_video(tmp_path / "hdr.mov", [picture] * 4, codec="libx265", pixels="yuv420p10le", tags=tags)
    assert next(read_frames(video)).photo().pixels.mean((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=0.04)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.parametrize("convert", [lambda frame: frame.grey(48), lambda frame: frame.photo()], ids=["grey", "photo"])
def test_a_worker_can_be_forked_after_another_thread_read_a_video(tmp_path, convert):
    [frame] = read_frames(write_video(tmp_path / "a.mp4", [PICTURE]))
    with ThreadPoolExecutor(1) as reader:
        reader.submit(convert, frame).result()
        worker = multiprocessing.get_context("fork").Process(target=int)
        worker.start()
        worker.join(30)
        status = worker.exitcode
        worker.kill()
    assert status == 0


def test_a_long_video_is_refused_before_its_first_frame(tmp_path):
    with pytest.raises(UserError, match="longer than 120 seconds"):
        next(read_frames(write_video(tmp_path / "long.mp4", [PICTURE] * 130, rate=1)))


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "is empty"), (b"#EXTM3U\nother.ts\n", "no video"), (None, "damaged")]
)
def test_what_is_no_video_is_named(tmp_path, content, message):
    whole = write_video(tmp_path / "v.mp4", [PICTURE] * 3).read_bytes()
    (tmp_path / "v.mp4").write_bytes(whole[: len(whole) // 2] if content is None else content)
    with pytest.raises(UserError, match=rf"v\.mp4 .*{message}"):
        list(read_frames(tmp_path / "v.mp4"))


def test_an_unknown_codec_is_named(tmp_path):
    video = write_video(tmp_path / "v.mkv", [PICTURE] * 3)
    video.write_bytes(video.read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_NOT/INVENTED!"))
    with pytest.raises(UserError, match=r"v\.mkv .* a codec that svbrdf lacks"):
        list(read_frames(video))


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_damaged_video_gives_pictures_or_one_message(tmp_path, name):
    generator, whole, read = random.Random(0), write_video(tmp_path / name, [PICTURE] * 2).read_bytes(), 0
    for _ in range(60):
        damaged = bytearray(whole)
        for place in generator.sample(range(len(whole)), 6):
            damaged[place] = generator.randrange(256)
        (tmp_path / name).write_bytes(damaged)
        with suppress(UserError):
            read += all(frame.photo().pixels.isfinite().all() for frame in read_frames(tmp_path / name))
    assert 0 < read < 60


def test_a_sliver_and_a_change_of_size_are_refused(tmp_path):
    for sliver in (PICTURE[:2, :2], np.tile(PICTURE[:32], (1, 6, 1))):
        with pytest.raises(UserError, match="a side may be 32 to 8192 pixels, up to 16 times"):
            next(read_frames(write_video(tmp_path / "thin.mp4", [sliver] * 3)))
    parts = [write_video(tmp_path / "part.ts", [picture] * 6).read_bytes() for picture in (PICTURE, PICTURE[:32])]
    (tmp_path / "joined.MTS").write_bytes(b"".join(parts))
    with pytest.raises(UserError, match="changes its picture's size"):
        list(read_frames(tmp_path / "joined.MTS"))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mts", "libx264"), ("a.3gp", "libx264"), ("a.mpg", "mpeg2video"), ("a.wmv", "wmv2")]
)
def test_what_predict_sends_to_scan_is_read_there(tmp_path, name, codec):
    video = write_video(tmp_path / name, [PICTURE] * 40, codec=codec)
    with pytest.raises(UserError, match="svbrdf scan"):
        read_photo(video)
    assert find_photo_set([video]).is_video and len(list(read_frames(video))) == 40
