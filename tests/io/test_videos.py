import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import torch

from scripts.simulated_scans import write_video
from svbrdf import UserError
from svbrdf.color import srgb_to_linear
from svbrdf.io.photo_sets import find_photo_set
from svbrdf.io.photos import read_photo
from svbrdf.io.videos import read_frames

PICTURE = np.full((64, 96, 3), 128, np.uint8)
PICTURE[:32, :32] = 200, 90, 40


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
