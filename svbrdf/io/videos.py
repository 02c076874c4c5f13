"""Videos, as phones save them and as a player shows them. FFmpeg decodes them, through PyAV."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from svbrdf.color import Encoding
from svbrdf.errors import Advice, Message, Option, UserError
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images.color_spaces import ColorSpace, from_code_points
from svbrdf.io.images.decoding import upright
from svbrdf.io.images.headers import Header
from svbrdf.io.images.rasters import Raster
from svbrdf.io.photos import Photo
from svbrdf.material import fit_size
from svbrdf.progress import progress_bar

if TYPE_CHECKING:
    import av

logger = logging.getLogger(__name__)

MAX_SECONDS, SIDES, MAX_ASPECT = 120, (32, 8192), 16
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf"
"""Others, such as playlists, could make FFmpeg open further files."""
_UNSPECIFIED, _REC_2020 = 2, 9
"""Code points of ITU-T H.273."""
_ORIENTATIONS = {(1, 1): (1, 5), (-1, 1): (2, 6), (-1, -1): (3, 7), (1, -1): (4, 8)}
"""EXIF's numbers without and with a transposition, by the directions in which x and y then run."""


@dataclass(frozen=True)
class _Display:
    """How the frames of a video are to be shown."""

    path: Path
    size: tuple[int, int]
    """(height, width) in square pixels, before `orientation` is applied."""
    orientation: int
    primaries: int
    transfer: int
    seconds: float
    """Its length, or 0 where the file states none."""

    @cached_property
    def color_space(self) -> ColorSpace | None:
        """Warns, once, of tags that cannot be followed."""
        space = from_code_points(self.primaries, self.transfer)
        if (self.primaries, self.transfer) == (_REC_2020, _UNSPECIFIED):
            cause = "states Rec. 2020 and no transfer curve, as Apple Log does"
        elif space is not None and space.curve is None:
            cause = f"has a colour space that cannot be applied ({space.name})"
        else:
            return space
        remedy = Message(
            "if that is wrong, convert it to Rec. 709 or HLG", Advice(", or give ", Option("photo_encoding"))
        )
        logger.warning(Message(f"{self.path} {cause}, so it is read with sRGB's curve: ", remedy))
        return space


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a video. Its pixels are converted only on demand."""

    index: int
    seconds: float
    stored: "av.VideoFrame"
    display: _Display

    @property
    def size(self) -> tuple[int, int]:
        """(height, width) of the upright picture."""
        return self.display.size[::-1] if self.display.orientation >= 5 else self.display.size

    def grey(self, longer_side: int) -> NDArray[np.uint8]:
        """Upright and as encoded, at no more than `longer_side`."""
        size = fit_size(self.display.size, min(longer_side, max(self.size)))
        return np.ascontiguousarray(self._planes(size, np.uint8, format="gray", interpolation="AREA")[0])

    def raster(self, encoding: Encoding | None = None) -> Raster:
        """A given `encoding` overrules the video's colour tags."""
        # FFmpeg's way to rgb48le is too dark, and garbles colours at an odd width.
        green, blue, red = self._planes(self.display.size, np.uint16, format="gbrp16le")
        color_space = None if encoding else self.display.color_space
        header = Header(format="video", stored_size=self.size, bits=16, color_space=color_space)
        return Raster(cv2.merge([red, green, blue]), header)

    def photo(self, encoding: Encoding | None = None) -> Photo:
        return Photo(self.raster(encoding).color(encoding), self.display.path)

    def _planes(self, size: tuple[int, int], dtype: type, **options: Any) -> list[NDArray[Any]]:
        stored = self.stored
        # Players take untagged HD video for Rec. 709, and FFmpeg takes any for Rec. 601.
        if stored.colorspace == _UNSPECIFIED and (stored.width >= 1280 or stored.height > 576):
            options["src_colorspace"] = "ITU709"
        # PyAV keeps its converter alive. If that has threads of its own, a process forked later, such as a
        # DataLoader's worker, waits for them forever. Version 19's `to_ndarray` would start some.
        planes = stored.reformat(height=size[0], width=size[1], threads=1, **options).planes
        padded: list[NDArray[Any]] = [np.frombuffer(memoryview(plane), dtype).reshape(size[0], -1) for plane in planes]
        return [upright(values[:, : size[1]], self.display.orientation) for values in padded]


def read_frames(path: Path, step: str = "Reading") -> Iterator[Frame]:
    """Every frame in order, under a progress bar called `step`. Only the one at hand is in memory."""
    import av  # Only for a video: on macOS, its copy of libavdevice clashes with OpenCV's.

    with File(path).open() as stream:
        refuse_placeholder(path, stream.read(64))
        stream.seek(0)
        try:
            # Before version 19, PyAV must be told not to fail on a title that is not UTF-8.
            lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
            with av.open(stream, "r", container_options={"format_whitelist": _CONTAINERS}, **lenient) as container:
                video = container.streams.best("video")
                if not isinstance(video, av.VideoStream):
                    raise UserError(f"{path} holds no pictures")
                if video.codec_context is None:
                    raise UserError(f"{path} is damaged, or in a codec that svbrdf lacks; export it as H.264")
                stored_size = video.codec_context.height, video.codec_context.width
                size = stored_size[0], round(stored_size[1] * (video.sample_aspect_ratio or 1))
                _check_size(path, stored_size)
                _check_size(path, size)
                video.codec_context.thread_type = "AUTO"
                # Matroska states no count of frames.
                count = video.frames or round((container.duration or 0) / av.time_base * float(video.guessed_rate or 0))
                frames = progress_bar(container.decode(video), step, total=count, unit="frame", leave=False, delay=1)
                for index, frame in enumerate(frames):
                    time = index / 30 if frame.pts is None else frame.time
                    if index == 0:
                        start, tags = time, (_orientation(frame), frame.color_primaries, frame.color_trc)
                        display = _Display(path, size, *tags, count / float(video.guessed_rate or 30))
                    # Matroska's duration counts from time 0, however late the first frame is.
                    if max(time, (container.duration or 0) / av.time_base) - start > MAX_SECONDS:
                        raise UserError(f"{path} is longer than {MAX_SECONDS} seconds: trim it; ten seconds are enough")
                    if (frame.height, frame.width) != stored_size:
                        raise UserError(f"{path} changes its picture's size: trim it to one part")
                    yield Frame(index, time - start, frame, display)
        except av.FFmpegError as error:
            raise UserError(f"{path} is damaged, or no video ({error.strerror}); copy or export it again") from error


def _check_size(path: Path, size: tuple[int, int]) -> None:
    if min(size) < SIDES[0] or max(size) > min(SIDES[1], MAX_ASPECT * min(size)):
        raise UserError(
            f"{path} is {size[1]} × {size[0]}, and a side may be {SIDES[0]} to {SIDES[1]} pixels,"
            f" up to {MAX_ASPECT} times the other"
        )


def _orientation(frame: "av.VideoFrame") -> int:
    """As in EXIF. The display matrix takes (x, y) to (a x + c y, b x + d y); `frame.rotation` misses its mirroring."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    x, y = (c, b) if transposed else (a, d)
    return _ORIENTATIONS[-1 if x < 0 else 1, -1 if y < 0 else 1][transposed]
