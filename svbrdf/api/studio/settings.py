"""What the user has chosen for one material. Each field is the command-line option of the same name."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, create_model

from svbrdf.api.batches import check_size, export_formats
from svbrdf.api.predict import PredictOptions
from svbrdf.edits import SPECS, Edits
from svbrdf.io.documents import validated
from svbrdf.io.materials import NormalConvention

Kind = Literal["photo", "scan", "material"]
Values = Mapping[str, Any]
MaskName = Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.png$")]
RigName = Annotated[str, Field(pattern=r"^[0-9a-f]{16}\.lp$")]

FRAMING: dict[Kind, set[str]] = {
    "photo": {"corners", "square", "light", "light_from", "grey"},
    "scan": {"corners", "square", "setup", "light_from", "grey", "role", "ball", "lamps", "lamp_elevation"},
    "material": {"corners", "square", "normal_convention"},
}
"""For each kind of source, the settings that come before any edit."""
_COSTLY = {"tileable", *(name for name, spec in SPECS.items() if spec.costly)}
REBUILDING = {kind: names | _COSTLY | ({"metal"} if kind == "photo" else set()) for kind, names in FRAMING.items()}
"""With the regions' masks, the settings that take long to change. The network is told whether a photo shows metal."""
UNSEEN = {"size", "export", "width", "source_width"}
"""The settings that change no preview."""
MAX_REGIONS = 12

_TYPES: dict[str, Any] = {
    "number": float,
    "switch": bool,
    "choice": str,
    "range": tuple[float, float],
    "mask": MaskName,
}


def _model_of_edits(name: str, edits: Iterable[str]) -> Any:
    fields: dict[str, Any] = {}
    for edit in edits:
        spec, annotation = SPECS[edit], _TYPES[SPECS[edit].kind]
        fields[edit] = annotation | None if spec.default is None else annotation, Field(spec.default, title=spec.label)
    return create_model(name, __config__=ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False), **fields)


Region = _model_of_edits("Region", ["mask", *(name for name, spec in SPECS.items() if spec.in_region)])
_Edits = _model_of_edits("Edits", (name for name in SPECS if name != "regions"))


class Settings(_Edits):  # type: ignore[misc, valid-type]
    """The edits, and these. A field's title is the name of its control, on the page and in messages."""

    corners: Annotated[tuple[float, ...], Field(min_length=8, max_length=8)] | None = Field(None, title="Crop")
    square: bool = Field(False, title="Square")
    light: Literal["auto", "flash", "daylight"] = Field("auto", title="Light")
    light_from: float | None = Field(None, title="Where the light came from")
    grey: tuple[float, float] | tuple[float, float, float] | None = Field(None, title="Grey patch")
    setup: Literal["auto", "phone", "lamp", "flatbed"] = Field("auto", title="Set-up")
    role: tuple[Annotated[str, Field(pattern="=")], ...] = Field((), title="Role")
    ball: tuple[float, float, float] | None = Field(None, title="Mirror ball")
    lamps: RigName | None = Field(None, title="Saved rig")
    lamp_elevation: float | None = Field(None, title="Lamp height")
    normal_convention: NormalConvention = Field("auto", title="Normals")

    tileable: bool = Field(False, title="Make it tile")
    regions: tuple[Region, ...] = Field((), title="Regions", max_length=MAX_REGIONS)  # type: ignore[valid-type]
    size: int | None = Field(None, title="Longer side")
    export: tuple[str, ...] = Field((), title="Formats")

    @property
    def edits(self) -> Edits:
        """With the masks' names. A region counts once it is painted."""
        values = self.model_dump(include=set(SPECS))
        return Edits(**values | {"regions": [region for region in values["regions"] if region["mask"]]})

    @property
    def attachments(self) -> set[str]:
        """The names of the masks and the rig."""
        return set(filter(None, (self.heal, self.mask, self.lamps, *(region.mask for region in self.edits.regions))))

    def only(self, names: set[str], **more: Any) -> "Settings":
        """With defaults for the rest, as the key of a step that depends on no other."""
        return Settings(**self.model_dump(include=names) | more)

    def basis(self, kind: Kind) -> "Settings":
        return self.only(REBUILDING[kind], regions=[{"mask": region.mask} for region in self.edits.regions])

    def options(self, kind: Kind) -> dict[str, Any]:
        """Those beside the edits that differ from their defaults, and that the command for `kind` takes."""
        return self.model_dump(exclude_defaults=True, include=FRAMING[kind] | {"tileable", "size", "export"})


def read_settings(values: Any) -> Settings:
    """Refuses what the commands would refuse."""
    settings = validated(Settings, values, "settings")
    PredictOptions(corners=settings.corners, light_from=settings.light_from)
    settings.edits  # noqa: B018 (making them checks them)
    check_size(settings.size)
    export_formats(settings.export)
    return settings
