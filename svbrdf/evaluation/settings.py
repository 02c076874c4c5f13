"""The options of `svbrdf test` that decide its figures, and which of them go together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from svbrdf.color import Encoding
from svbrdf.config import SceneConfig
from svbrdf.data.shoot import Shoot
from svbrdf.errors import Option, UserError
from svbrdf.evaluation.photography import COUNT_SETTINGS, scene_settings
from svbrdf.io.capture_search import is_lamp_file, split_captures
from svbrdf.io.materials import NormalConvention
from svbrdf.prediction.predictor import Light
from svbrdf.render import standard

Feed = Literal["auto", "files", "render"]
Direction = Literal["unknown", "told", "both"]
SIZES = 32, 4096


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All but `captures` are the options of the same names."""

    data: list[str | Path]
    captures: list[Path]
    """The capture files or the `.lp` files in `data`, which then holds no materials."""
    photos: list[int]
    """Ascending."""
    size: int
    scene: SceneConfig | None
    fit: bool = False
    feed: Feed = "auto"
    intensity: float | None = None
    photo_encoding: Encoding | None = None
    normal_convention: NormalConvention = "auto"
    channel_order: str | None = None
    light: Light = "flash"
    direction: Direction = "unknown"
    seed: int | None = None
    relight: str | Path | None = None

    @staticmethod
    def of(
        data: list[str | Path],
        photos: int | Sequence[int] = 1,
        size: int | None = None,
        scene: str | Callable[..., Shoot] | None = None,
        overrides: Sequence[str] | Mapping[str, Any] = (),
        **others: Any,
    ) -> "Settings":
        """From the keywords of `test`."""
        captures, materials = split_captures(data, lamps=True)
        if captures and (materials or len(set(map(is_lamp_file, captures))) > 1):
            raise UserError(
                f"--data holds {captures[0]} and something of another kind."
                " Materials, captures and lamp sets each have their own figures: test them apart"
            )
        if overrides and scene is None:
            raise UserError("--set is for a --scene: give one, or leave it out")
        return Settings(
            data=data,
            captures=captures,
            photos=sorted({photos} if isinstance(photos, int) else set(photos)),
            size=standard.SIZE if size is None else size,
            scene=None if scene is None else scene_settings(scene, overrides),
            **others,
        )

    def __post_init__(self) -> None:
        if min(self.photos, default=0) < 1:
            raise UserError("--photos: give numbers of 1 or more, such as 1,3,5")
        Option("size", self.size).check_range(*SIZES)
        Option("intensity", self.intensity).check_range(1e-9, 1e9)
        Option("seed", self.seed).check_range(0, 10**15)
        for name, choices in (("feed", Feed), ("light", Light), ("direction", Direction)):
            Option(name, getattr(self, name)).check_choice(get_args(choices))

        daylight, stored = self.light == "daylight", self.feed == "files"
        for_materials = {
            "--feed render": self.feed == "render",
            "--light daylight": daylight,
            "--scene": self.scene,
            "--relight": self.relight,
            "--intensity": self.intensity,
            "--photo-encoding": self.photo_encoding,
        }
        if self.captures and (unusable := [option for option, given in for_materials.items() if given]):
            raise UserError(f"{unusable[0]} is for materials, and --data holds real captures: leave it out")
        if self.fit and (self.photos[-1] < 2 or self.lamp_sets or daylight):
            raise UserError("--fit needs several flash photos, as in --photos 1,5. Lamp sets are fitted without it")
        if self.seed is not None and not self.scene:
            raise UserError("--seed is for a --scene: give one, or leave it out")
        if self.scene and (daylight or stored):
            raise UserError(f"--scene and {'--light daylight' if daylight else '--feed files'} both choose the photos")
        if self.direction != "unknown" and (stored or not (daylight or self.scene or self.lamp_sets)):
            raise UserError("--direction is that of a rendered sun: give --light daylight, and no --feed files")
        if self.intensity is not None and (daylight or self.scene):
            raise UserError("--intensity is for stored flash photos and the standard capture: leave it out")

    @property
    def lamp_sets(self) -> bool:
        return any(map(is_lamp_file, self.captures))

    @property
    def noun(self) -> str:
        return "capture" if self.captures else "material"

    def record(self) -> dict[str, Any]:
        """For metrics.json."""
        values = asdict(self)
        values |= {"data": list(map(str, self.data)), "relight": self.relight and str(self.relight)}
        del values["captures"]
        if self.scene:
            values["scene"] = {key: v for key, v in values["scene"].items() if f"scene.{key}" not in COUNT_SETTINGS}
            values["seed"] = self.seed or 0
        return values
