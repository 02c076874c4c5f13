"""`svbrdf frame`"""

from pathlib import Path

from svbrdf.capture.align.marker_sheet import lay_out, to_pdf, to_png
from svbrdf.errors import UserError, as_user_errors
from svbrdf.io.atomic import write_bytes
from svbrdf.io.outputs import OutputFile


@as_user_errors()
def frame(out: str | Path, *, paper: str = "a4", window: float = 120, overwrite: bool = False) -> Path:
    """Write the marker frame to `out`, a .pdf or .png, and return its path.

    `paper` is "a4" or "letter". `window` is the side, in millimetres, of the square that the maps will show.
    `overwrite` replaces a file that is not an earlier frame.
    """
    out = Path(out)
    encode = {".pdf": to_pdf, ".png": to_png}.get(out.suffix.lower())
    if encode is None:
        raise UserError(f"cannot write the frame as {out}: end the name in .pdf or .png")
    sheet = lay_out(paper.lower(), window)
    with OutputFile(out, command="frame", overwrite=overwrite).writing() as path:
        write_bytes(path, encode(sheet))
    return out
