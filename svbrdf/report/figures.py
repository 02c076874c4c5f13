"""How the error figures are named and printed, in the report and in the terminal."""

from collections.abc import Mapping
from typing import Any

LABELS = {
    "relight_rmse": "Relit RMSE",
    "normal_degrees": "Normal angle",
    "normal_rmse": "Normal RMSE",
    "diffuse_rmse": "Diffuse RMSE",
    "roughness_rmse": "Roughness RMSE",
    "specular_rmse": "Specular RMSE",
}
CAPTURE_LABELS = {
    "unseen_rmse": "Unseen photos, RMSE",
    "seen_rmse": "Seen photos, RMSE",
    "relief_correlation": "Relief correlation",
    "relief_strength": "Relief strength",
    "metal_share": "Metal pixels",
}
NEGLIGIBLE = 5e-5
"""A baseline's error that prints as zero: any ratio to it would be noise."""


def figure(key: str, value: float) -> str:
    return f"{value:.2f}°" if key == "normal_degrees" else f"{value:.4f}"


def ratio(model: float, baseline: float) -> float | None:
    return model / baseline if baseline >= NEGLIGIBLE else None


def photos_label(count: int | str) -> str:
    return f"{count} photo" if int(count) == 1 else f"{count} photos"


def summary_table(metrics: Mapping[str, Any]) -> str:
    """The means of metrics.json as plain text, each with its ratio to the flat baseline's."""
    flat, blocks = metrics["baseline"]["mean"], metrics["photos"]
    rows = [["", "flat baseline", *map(photos_label, blocks)]]
    for key in flat:
        rows.append([key, f"{flat[key]:.4f}"])
        for block in blocks.values():
            if key not in block["mean"]:
                rows[-1].append("")
                continue
            share = ratio(block["mean"][key], block.get("baseline", metrics["baseline"])["mean"][key])
            rows[-1].append(f"{block['mean'][key]:.4f} ({'  -  ' if share is None else f'{share:.2f}x'})")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
