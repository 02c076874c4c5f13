"""How the figures of metrics.json are named, printed and put side by side: in the report, its tables, the terminal."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from svbrdf.errors import some_of
from svbrdf.evaluation.methods import BASELINE
from svbrdf.evaluation.summaries import all_keys, better_sign, is_error, ratio

Metrics = Mapping[str, Any]
"""The content of metrics.json."""

LABELS = {
    "relight_rmse": "Relit RMSE",
    "relight_psnr": "Relit PSNR",
    "relight_ssim": "Relit SSIM",
    "relight_lpips": "Relit LPIPS",
    **{f"environment_{key}": f"Environment {key.upper()}" for key in ("rmse", "psnr", "ssim", "lpips")},
    "normal_degrees": "Normal angle",
    "normal_rmse": "Normal RMSE",
    "diffuse_rmse": "Diffuse RMSE",
    "roughness_rmse": "Roughness RMSE",
    "specular_rmse": "Specular RMSE",
    "roughness_correlation": "Roughness correlation",
    "matched_rmse": "Matched RMSE",
    "detail_correlation": "Detail correlation",
    "detail_strength": "Detail strength",
    "highlight_pattern": "Highlight pattern",
    "unseen_rmse": "Unseen RMSE",
    "unseen_psnr": "Unseen PSNR",
    "unseen_ssim": "Unseen SSIM",
    "unseen_lpips": "Unseen LPIPS",
    "seen_rmse": "Seen RMSE",
    "relief_correlation": "Relief correlation",
    "relief_strength": "Relief strength",
    "metal_share": "Metal share",
}
_WORSE = 1.1


@dataclass(frozen=True)
class Row:
    """One method's figures from one number of photos. It has none where it lacks that number."""

    method: str
    count: str
    block: Mapping[str, Any]
    flat: Mapping[str, Any]
    carried: Mapping[str, Any]

    @property
    def is_baseline(self) -> bool:
        return self.method == BASELINE

    def share(self, key: str) -> float | None:
        """The mean's ratio to the flat baseline's, where that says something."""
        if self.is_baseline or not is_error(key) or key not in self.flat["mean"]:
            return None
        return ratio(self.block["mean"][key], self.flat["mean"][key])


def counts(metrics: Metrics) -> list[str]:
    return [str(count) for count in metrics["settings"]["photos"]]


def rows_for(metrics: Metrics, count: str) -> list[Row]:
    """The flat baseline, then each method."""
    lacking: dict[str, Any] = {"mean": {}, "groups": {}, "materials": {name: {} for name in metrics["materials"]}}
    blocks = {name: method["photos"].get(count, lacking) for name, method in metrics["methods"].items()}
    flat = next((block["baseline"] for block in blocks.values() if "baseline" in block), metrics["baseline"])
    carried = {name: method["carried"].get(count, {}) for name, method in metrics["methods"].items()}
    return [
        Row(BASELINE, count, flat, flat, {}),
        *(Row(name, count, blocks[name], flat, carried[name]) for name in blocks),
    ]


def table(metrics: Metrics) -> list[Row]:
    """All rows. On materials the baseline is the same for every number of photos, and comes once."""
    first, *others = (row for count in counts(metrics) for row in rows_for(metrics, count))
    return [first, *(row for row in others if is_real(metrics) or not row.is_baseline)]


def chosen_keys(metrics: Metrics) -> list[str]:
    """The columns of the tables."""
    return metrics["settings"].get("metrics") or keys(table(metrics))


def keys(some: Iterable[Row]) -> list[str]:
    """The figures that any of the rows has."""
    return all_keys(row.block["mean"] for row in some)


def lead(row: Row) -> str:
    """The error that warnings and ratios are about: the first one."""
    return next(filter(is_error, row.flat["mean"]))


def is_real(metrics: Metrics) -> bool:
    return any(material["feed"] == "capture" for material in metrics["materials"].values())


def is_lamp(metrics: Metrics) -> bool:
    return all(material.get("setup") == "lamp" for material in metrics["materials"].values())


def noun(metrics: Metrics) -> str:
    return "lamp set" if is_lamp(metrics) else "capture" if is_real(metrics) else "material"


def tested(metrics: Metrics) -> str:
    count = len(metrics["materials"])
    return f"{count} {noun(metrics)}{'s' * (count != 1)}"


def digits(key: str, value: float, sign: str = "") -> str:
    places = 2 if key.endswith(("_degrees", "_psnr", "_strength", "_pattern")) else 4 if key.endswith("_rmse") else 3
    return f"{value:{sign}z.{places}f}"


def unit(key: str) -> str:
    return "°" if key.endswith("_degrees") else " dB" if key.endswith("_psnr") else ""


def figure(key: str, value: float, sign: str = "") -> str:
    return digits(key, value, sign) + unit(key)


def is_best(key: str, value: float, among: Sequence[float]) -> bool:
    """As printed, so that two figures that look equal are marked alike. Where all are equal, none is the best."""
    own, *all_ = (better_sign(key) * float(digits(key, each)) for each in (value, *among))
    return own == max(all_) > min(all_)


def leads(metrics: Metrics, row: Row, key: str, kind: str | None = None) -> bool:
    """Whether the row has the best mean for its number of photos, over all materials or those of one `kind`."""
    own, *rivals = (
        (each.block["groups"].get(kind, {}) if kind else each.block).get("mean", {})
        for each in (row, *rows_for(metrics, row.count))
    )
    return is_best(key, own[key], [mean[key] for mean in rivals if key in mean])


def photos_label(count: int | str) -> str:
    return f"{count} photo" if int(count) == 1 else f"{count} photos"


def photos_source(metrics: Metrics) -> str:
    """Where the photos came from, in a few words."""
    settings, feeds = metrics["settings"], [material["feed"] for material in metrics["materials"].values()]
    if is_real(metrics):
        return "real photos under a moved lamp" if is_lamp(metrics) else "real flash photos"
    if settings["scene"]:
        return f"the scene {settings['scene']['name']}, seed {settings['seed']}"
    stored, daylight = feeds.count("files"), settings["light"] == "daylight"
    if stored == len(feeds):
        return "stored daylight photos" if daylight else "stored photos"
    if stored:
        return f"stored photos for {stored}, and the standard capture for {len(feeds) - stored}"
    return "the standard daylight photo" if daylight else "the standard capture"


def hints(metrics: Metrics) -> list[str]:
    """What made the task easier, and so has to be said wherever the figures are."""
    settings, said = metrics["settings"], []
    if settings["intensity"] is not None:
        said.append(f"The model was given the light's intensity, {settings['intensity']:g}.")
    if settings["direction"] == "told":
        said.append("The model was told the light's direction.")
    return said


def cautions(metrics: Metrics) -> list[str]:
    """What makes a comparison unfair, or explains a poor figure."""
    said = []
    for name, method in metrics["methods"].items():
        found = {"was trained on {}, which flatters it": method.get("trained_on")} | method.get("cautions", {})
        for text, some in found.items():
            said += (
                [f"{name} {text.format(f'{len(some)} of the {tested(metrics)} ({some_of(some)})')}."] if some else []
            )
        for what, encoding in method.get("suspected", {}).items():
            declaration = "drop :alpha" if encoding == "r" else f"put :{encoding}"
            said.append(
                f"The {what} of {name} fits the truth far better as {encoding}."
                f" If it is stored so, {declaration} after its folder in --predictions."
            )
    return said


def provenance(metrics: Metrics) -> list[str]:
    """What made the figures: the software, and each model's weights and device."""
    lines = [", ".join(f"{name} {version}" for name, version in metrics["software"].items())]
    for name, method in metrics["methods"].items():
        for run in method.get("runs", [method]):
            if run.get("sha256"):
                lines.append(f"{name}: {run['model']}, SHA-256 {run['sha256']}, on {run['device']}")
    return lines


def run_means(row: Row, key: str) -> str:
    """Of a method that pools several runs."""
    each = row.block["runs"][key]
    spread = f"; deviation {digits(key, statistics.stdev(each))}" if len(each) > 1 else ""
    return f"{key} of each run of {row.method}: {', '.join(digits(key, mean) for mean in each)}{spread}"


def carried_warning(row: Row, key: str) -> str:
    without = row.carried[key]

    def said(mean: float, share: float | None) -> str:
        return figure(key, mean) + ("" if share is None else f" ({share:.2f} of flat)")

    return (
        f"{LABELS[key]} of {row.method} from {photos_label(row.count)} is"
        f" {said(row.block['mean'][key], row.share(key))}, but {said(without['mean'], without['ratio'])}"
        f" without {some_of(without['materials'])}."
    )


def worse_than_flat(row: Row) -> list[str]:
    """The captures whose unseen photos the maps miss by over a tenth more than the flat baseline does."""
    flat, key = row.flat["materials"], lead(row)
    return [
        name
        for name, own in row.block["materials"].items()
        if "unseen_rmse" in own and key in own and own[key] > _WORSE * flat[name][key]
    ]
