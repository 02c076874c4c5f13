"""What the user has chosen for one material. Each field is the command-line option of the same name."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from svbrdf.api.batches import check_size, export_formats
from svbrdf.api.predict import PredictOptions
from svbrdf.edits import SPECS, Edits
from svbrdf.errors import UserError
from svbrdf.io.materials import NormalConvention

Kind = Literal["photo", "scan", "material"]
MaskName = Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.png$")]
Values = Mapping[str, Any]
Model = TypeVar("Model", bound=BaseModel)

FRAMING: dict[Kind, set[str]] = {
    "photo": {"corners", "square", "light", "light_from"},
    "scan": {"corners", "square", "setup", "light_from"},
    "material": {"square", "normal_convention"},
}
"""For each kind of source, the settings that come before any edit."""
REBUILDING = {"tileable", "even", "rotate", "extend", "heal", "mask"}
"""The edits that a preview is made anew for. The viewer's shader makes the others."""
PREVIEWED = {kind: names | REBUILDING | ({"metal"} if kind == "photo" else set()) for kind, names in FRAMING.items()}
"""All that a preview depends on. The network is told whether a photo shows metal."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    corners: list[float] | None = None
    square: bool = False
    light: Literal["auto", "flash", "daylight"] = "auto"
    light_from: float | None = None
    setup: Literal["auto", "phone", "lamp"] = "auto"
    normal_convention: NormalConvention = "auto"

    relief: float = 1.0
    fine_relief: float = 1.0
    coarse_relief: float = 1.0
    roughness: float = 0.0
    roughness_contrast: float = 1.0
    brightness: float = 1.0
    saturation: float = 1.0
    warmth: float = 0.0
    metal: Literal["auto", "no", "yes"] = "auto"
    even: bool = False
    rotate: float = 0.0
    tileable: bool = False
    extend: float = 1.0
    heal: MaskName | None = None
    mask: MaskName | None = None

    width: float | None = None
    size: int | None = None
    export: list[str] = []

    @property
    def edits(self) -> Edits:
        return Edits(**self.model_dump(include=set(SPECS)))

    def options(self, kind: Kind) -> dict[str, Any]:
        """Those that differ from their defaults, and that the command for `kind` takes."""
        return self.model_dump(exclude_defaults=True, exclude=set().union(*FRAMING.values()) - FRAMING[kind])


def read_settings(values: Any) -> Settings:
    """Refuses what the commands would refuse."""
    settings = validated(Settings, values)
    PredictOptions(corners=settings.corners, light_from=settings.light_from)
    Edits(**settings.model_dump(include=set(SPECS)))
    check_size(settings.size)
    export_formats(settings.export)
    return settings


def validated(model: type[Model], values: Values) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{'.'.join(map(str, first['loc'])) or model.__name__.lower()}: {first['msg']}") from error
