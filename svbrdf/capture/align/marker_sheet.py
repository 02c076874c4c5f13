"""The marker frame as a page to print, at true scale. Lengths are millimetres from the page's top left."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from svbrdf.capture.align.markers import (
    CUT,
    EXTENT,
    MARKER_CELLS,
    MARKER_CORNERS,
    MARKER_SIDE,
    marker_cells,
    marker_ids,
)
from svbrdf.errors import Option, UserError

PAPERS = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
PRINTER_MARGIN = 7.0
MIN_WINDOW = 30
TEXT_HEIGHT = 3.5
DPI = 600

Box = tuple[float, float, float, float]
"""Left, top, right, bottom."""


@dataclass(frozen=True)
class Sheet:
    size: tuple[float, float]
    """(width, height)"""
    boxes: list[Box]
    """All the black ink but the text."""
    lines: list[tuple[float, float, str]]
    """Text, with the left end of its baseline."""


def lay_out(paper: str, window: float) -> Sheet:
    """The page whose frame, in its centre, yields maps of a square `window` millimetres wide."""
    Option("paper", paper).check_choice(PAPERS)
    width, height = PAPERS[paper]
    largest = int((width - 2 * PRINTER_MARGIN) / EXTENT)
    if not MIN_WINDOW <= window <= largest:
        raise UserError(f"--window {window:g} does not suit {paper} paper: use {MIN_WINDOW} to {largest} (mm)")
    unit, x, y = window / 2, width / 2, height / 2
    cell = unit * MARKER_SIDE / MARKER_CELLS
    boxes: list[Box] = []
    for index, corners in zip(marker_ids(window), MARKER_CORNERS, strict=True):
        for row, column in np.argwhere(marker_cells(index)):
            left, top = x + unit * corners[0, 0] + column * cell, y - unit * corners[0, 1] + row * cell
            boxes.append((left, top, left + cell, top + cell))

    # The cutting line lies inside the hole, so it leaves with the scrap.
    outer, inner = unit * CUT, unit * CUT - 0.2
    for near, far in ((-outer, -inner), (inner, outer)):
        boxes += [(x - outer, y + near, x + outer, y + far), (x + near, y - outer, x + far, y + outer)]
    boxes.append((x - 50, height - 22, x + 50, height - 21))
    lines = [
        (x - 50, 20.0, f"svbrdf marker frame, {window:g} mm window. This edge is the top."),
        (x - 50, 26.0, "Cut out the inner square and lay the sheet flat on the surface."),
        (x - 50, height - 15, "Printed at actual size, this bar is 100 mm long."),
    ]
    return Sheet((width, height), boxes, lines)


def to_png(sheet: Sheet) -> bytes:
    scale = DPI / 25.4
    page = Image.new("L", (round(sheet.size[0] * scale), round(sheet.size[1] * scale)), 255)
    draw = ImageDraw.Draw(page)
    for box in sheet.boxes:
        left, top, right, bottom = (round(length * scale) for length in box)
        draw.rectangle((left, top, right - 1, bottom - 1), fill=0)
    font = ImageFont.load_default(TEXT_HEIGHT * scale)
    for x, y, text in sheet.lines:
        draw.text((x * scale, y * scale), text, fill=0, font=font, anchor="ls")
    buffer = io.BytesIO()
    page.save(buffer, "PNG", dpi=(DPI, DPI))
    return buffer.getvalue()


def to_pdf(sheet: Sheet) -> bytes:
    """One vector page, which asks the viewer not to scale it for printing."""
    scale = 72 / 25.4
    width, height = sheet.size
    # One fill for all boxes, or viewers show hairlines between a marker's cells.
    drawing = [f"{scale:.6f} 0 0 {scale:.6f} 0 0 cm"]
    drawing += [f"{a:.4f} {height - d:.4f} {c - a:.4f} {d - b:.4f} re" for a, b, c, d in sheet.boxes]
    drawing.append("f")
    drawing += [f"BT /F1 {TEXT_HEIGHT} Tf {x:.2f} {height - y:.2f} Td ({text}) Tj ET" for x, y, text in sheet.lines]
    content = "\n".join(drawing)
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {width * scale:.3f} {height * scale:.3f}] "
        "/Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, table = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode("ascii")
