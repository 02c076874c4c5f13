"""Videos, as phones save them. FFmpeg decodes them, through PyAV."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from svbrdf.errors import UserError
from svbrdf.io.files import File, refuse_placeholder
from svbrdf.io.images.color_spaces import from_code_points
from svbrdf.io.images.headers import Header
from svbrdf.io.images.rasters import Raster
from svbrdf.io.photos import Photo
from svbrdf.material import fit_size

MAX_SECONDS, SIDES, MAX_ASPECT = 120, (32, 8192), 16
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf"
"""Others, such as playlists, could make FFmpeg open further files."""


@dataclass(frozen=True)
class Frame:
    """One picture of a video. Its pixels are converted only on demand."""

    path: Path
    index: int
    seconds: float
    stored: av.VideoFrame

    @property
    def size(self) -> tuple[int, int]:
        """(height, width) of the upright picture."""
        size = self.stored.height, self.stored.width
        return size[::-1] if self._turns % 2 else size

    def grey(self, longer_side: int) -> NDArray[np.uint8]:
        """Upright and as encoded, at no more than `longer_side`."""
        rows, columns = fit_size((self.stored.height, self.stored.width), min(longer_side, max(self.size)))
        small = self._converted(width=columns, height=rows, format="gray", interpolation="AREA")
        return np.ascontiguousarray(np.rot90(small, self._turns), np.uint8)

    def photo(self) -> Photo:
        stored = self.stored
        values = np.rot90(self._converted(format="rgb48le"), self._turns)
        color_space = from_code_points(stored.color_primaries, stored.color_trc)
        header = Header(format="video", stored_size=self.size, bits=16, color_space=color_space)
        return Photo(Raster(values, header).color(), self.path)

    def _converted(self, **options: Any) -> NDArray[Any]:
        # PyAV keeps its converter alive. If that has threads of its own, a process forked later, such as a
        # DataLoader's worker, waits for them forever.
        return self.stored.to_ndarray(threads=1, **options)

    @property
    def _turns(self) -> int:
        """Anticlockwise quarter turns."""
        return round(self.stored.rotation / 90)


def read_frames(path: Path) -> Iterator[Frame]:
    """Every frame in order. Only the one at hand is in memory."""
    too_long = UserError(f"{path} is longer than {MAX_SECONDS} seconds: trim it; ten seconds are enough")
    with File(path).open() as stream:
        refuse_placeholder(path, stream.read(64))
        stream.seek(0)
        try:
            options = {"format_whitelist": _CONTAINERS}
            with av.open(stream, "r", container_options=options, metadata_errors="replace") as container:
                video = container.streams.best("video")
                if not isinstance(video, av.VideoStream):
                    raise UserError(f"{path} holds no pictures")
                if video.codec_context is None:
                    raise UserError(f"{path} is damaged, or in a codec that svbrdf lacks; export it as H.264")
                if (container.duration or 0) > MAX_SECONDS * av.time_base:
                    raise too_long
                size = video.width, video.height
                if min(size) < SIDES[0] or max(size) > min(SIDES[1], MAX_ASPECT * min(size)):
                    raise UserError(
                        f"{path} is {size[0]} × {size[1]}, and a side may be {SIDES[0]} to {SIDES[1]} pixels,"
                        f" up to {MAX_ASPECT} times the other"
                    )
                video.thread_type, start = "AUTO", None
                for index, frame in enumerate(container.decode(video)):
                    time = index / 30 if frame.pts is None else frame.time
                    start = time if start is None else start
                    if time - start > MAX_SECONDS:
                        raise too_long
                    if (frame.width, frame.height) != size:
                        raise UserError(f"{path} changes its picture's size: trim it to one part")
                    yield Frame(path, index, time - start, frame)
        except av.FFmpegError as error:
            raise UserError(f"{path} is damaged, or no video ({error.strerror}); copy or export it again") from error
