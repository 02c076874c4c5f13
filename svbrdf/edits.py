"""Every edit of a material, declared once: for the command line, the Python calls, the app and material.json.

This module does not import PyTorch, so that `--help` stays quick. `material/` makes the edits.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from svbrdf.errors import Option, UserError

Mask: TypeAlias = Any
"""A grey image over the source, of any size: a file's path, or an array of height × width values from 0 to 1."""

MAX_FACTOR = 100.0
WIDTHS = 1e-6, 1e6
"""In metres."""


@dataclass(frozen=True)
class Spec:
    default: Any
    label: str
    help: str
    kind: Literal["number", "switch", "choice", "range", "mask", "regions"] = "number"
    metavar: str | None = "FACTOR"
    limits: tuple[float, float] = 0, MAX_FACTOR
    slider: tuple[float, float] | None = None
    """The part of the limits that is commonly of use."""
    choices: tuple[str, ...] = ()
    costly: bool = False
    """Whether `lay_out` makes it. `apply_pixel_edits` makes the others."""
    in_region: bool = False

    def parse(self, text: str) -> Any:
        """The value that a word of the command line stands for."""
        if self.kind == "range":
            return tuple(map(float, text.split(",")))
        return float(text) if self.kind == "number" else text

    def check(self, name: str, value: Any) -> None:
        low, high = self.limits
        if self.kind == "choice":
            Option(name, value).check_choice(self.choices)
        if self.kind == "number":
            Option(name, value).check_range(low, high)
        if self.kind == "range" and not (len(value) == 2 and low <= value[0] <= value[1] <= high):
            raise UserError(
                Option(name, as_word(value)), f": use two numbers from {low:g} to {high:g}, the lower first"
            )


def _edit(default: Any, label: str, help: str, **more: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(default, label, help, **more)})


_PIXEL: dict[str, Any] = {"in_region": True, "slider": (0, 3)}
_SLOPES = _PIXEL | {"limits": (-MAX_FACTOR, MAX_FACTOR)}
_SHIFT = _PIXEL | {"limits": (-1, 1), "slider": (-1, 1), "metavar": "AMOUNT"}
_RANGE = _PIXEL | {"kind": "range", "limits": (0, 1), "slider": (0, 1), "metavar": "LOW,HIGH"}
_METAL = {"in_region": True, "kind": "choice", "choices": ("auto", "no", "yes"), "metavar": None}
_TURN = {"costly": True, "limits": (-3600, 3600), "slider": (-180, 180), "metavar": "DEGREES"}
_MASK = {"costly": True, "kind": "mask", "metavar": "MASK"}
_METRES = {"limits": WIDTHS, "metavar": "METRES"}


@dataclass(frozen=True, kw_only=True)
class Edits:
    """Each field is the option of the same name. The defaults change nothing."""

    relief: float = _edit(1.0, "Relief", "Multiply the slopes and the height.", **_SLOPES)
    fine_relief: float = _edit(1.0, "Fine relief", "Multiply the grain's slopes only.", **_SLOPES)
    coarse_relief: float = _edit(1.0, "Coarse relief", "Multiply the other slopes only.", **_SLOPES)
    roughness: float = _edit(0.0, "Roughness", "Add to the roughness, from -1 to 1.", **_SHIFT)
    roughness_contrast: float = _edit(
        1.0, "Roughness contrast", "Above 1, a plain roughness borrows detail from hollows and colour.", **_PIXEL
    )
    roughness_range: Sequence[float] | None = _edit(None, "Roughness range", "Stretch roughness to this.", **_RANGE)
    brightness: float = _edit(1.0, "Brightness", "Multiply the linear base colour.", **_PIXEL)
    saturation: float = _edit(1.0, "Saturation", "Of the base colour; 0 is grey.", **_PIXEL)
    warmth: float = _edit(0.0, "Warmth", "From -1, bluer, to 1, redder.", **_SHIFT)
    metal: Literal["auto", "no", "yes"] = _edit("auto", "Metal", "Make it all metal, or none.", **_METAL)
    even: bool = _edit(False, "Even out", "Take out broad changes of colour and slope.", kind="switch", costly=True)
    rotate: float = _edit(0.0, "Rotate", "Turn anticlockwise, normals included.", **_TURN)
    extend: float = _edit(1.0, "Extend", "Grow a larger tile at the same scale.", limits=(1, 8), costly=True)
    heal: Mask = _edit(None, "Heal", "Replace what is white with the surface around it.", **_MASK)  # noqa: RUF009
    mask: Mask = _edit(None, "Mask", "Confine the edits to what is white.", **_MASK)  # noqa: RUF009
    regions: Sequence[Any] = _edit(
        (), "Regions", 'Edit what is white further: --region foil.png "metal=yes relief=2".', kind="regions"
    )
    """Each is a mapping of a `mask` and its edits, and becomes an `Edits`. They act in order, after the others."""
    width: float | None = _edit(None, "Width", "The result's real width, for the exports.", **_METRES)
    source_width: float | None = _edit(None, "Source width", "The real width before tiling crops it.", **_METRES)

    def __post_init__(self) -> None:
        object.__setattr__(self, "regions", tuple(map(_region, self.regions)))
        for name, value in self.given().items():
            SPECS[name].check(name, value)
        if self.width and self.source_width:
            raise UserError("use ", Option("width"), " or ", Option("source_width"), ": each follows from the other")

    def given(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = {name: getattr(self, name) for name in SPECS if getattr(self, name) is not None}
        return {name: v for name, v in values.items() if SPECS[name].default is None or v != SPECS[name].default}

    def with_masks(self, change: Callable[[Mask, str], Mask]) -> "Edits":
        """With `change(mask, the option's name)` in place of each mask, those of the regions too."""
        masks = {name: change(mask, name) for name, mask in self.given().items() if SPECS[name].kind == "mask"}
        return replace(self, regions=[region.with_masks(change) for region in self.regions], **masks)

    def changes(self) -> dict[str, Any]:
        """`given`, for material.json. A mask is recorded by its file's name, or as True."""
        values = self.with_masks(lambda mask, _: Path(mask).name if isinstance(mask, str | Path) else True).given()
        return values | ({"regions": [region.changes() for region in self.regions]} if self.regions else {})

    def words(self) -> list[str]:
        """The same edits on the command line."""
        words = []
        for name, value in self.given().items():
            if name != "regions":
                words += [str(Option(name))] + ([] if SPECS[name].kind == "switch" else [as_word(value)])
        for region in self.regions:
            given = [f"{name.replace('_', '-')}={as_word(v)}" for name, v in region.given().items() if name != "mask"]
            words += ["--region", str(region.mask), " ".join(given)]
        return words


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Edits)}


def read_region(mask: Mask, text: str) -> Edits:
    """From the two words after `--region`."""
    values = {name.replace("-", "_"): value for name, _, value in (word.partition("=") for word in text.split())}
    try:
        parsed = {name: SPECS[name].parse(value) if name in SPECS else value for name, value in values.items()}
    except ValueError as error:
        raise UserError(f'--region {mask} "{text}": write the edits as in "metal=yes relief=2"') from error
    return _region({**parsed, "mask": mask})


def _region(region: Edits | Mapping[str, Any]) -> Edits:
    values = region.given() if isinstance(region, Edits) else region
    allowed = [name for name, spec in SPECS.items() if spec.in_region]
    if unknown := sorted(values.keys() - {"mask", *allowed}):
        raise UserError(f"a region has no edit {unknown[0]}: use {', '.join(allowed)}")
    if values.get("mask") is None:
        raise UserError("a region needs a mask")
    return Edits(**values)


def as_word(value: Any) -> str:
    """An option's value as the command line takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(as_word, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
