"""Another method's maps as a method of a test, and what would make their figures unfair."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from svbrdf.color import Encoding, decode, encode
from svbrdf.errors import UserError
from svbrdf.evaluation.captures import RealCase
from svbrdf.evaluation.materials import Case
from svbrdf.evaluation.methods import Method
from svbrdf.evaluation.settings import Settings
from svbrdf.io.materials import MaterialSource, StoredMaterial, find_material, find_materials
from svbrdf.material import Material
from svbrdf.metrics import average, rmse

_DECLARED = re.compile(r"(.+):((?:,?(?:srgb|linear|gamma22|alpha))+)")
_MUCH_BETTER, _ROUNDING = 0.7, 0.002
"""Another encoding is suspected if it leaves this share of the error, unless that is only the rounding to 8 bits."""


class Predictions(Method):
    """The maps in `DIR/MATERIAL`, or in `DIR/N/MATERIAL` for those that were made from N photos.

    `given` is DIR, perhaps followed by how the maps are stored, as in "DIR:linear,alpha".
    """

    def __init__(self, name: str | None, given: str | Path, materials: Sequence[str], settings: Settings) -> None:
        if name is None or not given:
            raise UserError(f"--predictions {name or given}: write NAME=DIR")
        option, declared = f"--predictions {name}={given}", _DECLARED.fullmatch(str(given))
        self.folder, self.settings = Path(declared[1] if declared else given).expanduser(), settings
        self.declared = declared[2].split(",") if declared else []
        self.albedo = next((each for each in get_args(Encoding) if each in self.declared), None)
        numbered = any(path.name.isdecimal() for path in self.folder.glob("*/"))
        self.by_count = numbered and not any((self.folder / material).is_dir() for material in materials)
        places = {count: self.folder / str(count) if self.by_count else self.folder for count in settings.photos}
        found = {each: _find(each, materials, settings.channel_order) for each in set(places.values()) if each.exists()}
        if not found:
            raise UserError(f"{option}: {places[settings.photos[0]]} does not exist")
        self.sources = {count: found[place] for count, place in places.items() if place in found}
        super().__init__(name, list(self.sources))
        for sources in found.values():
            if not (usable := [source for source in sources.values() if isinstance(source, MaterialSource)]):
                raise UserError(f"{option} has maps for none of the tested materials: {sources[materials[0]]}")
            self.files += [file for source in usable for file in source.files]
        self._errors: dict[str, list[dict[str, float]]] = defaultdict(list)
        """For the albedo and the roughness: each material's error as it was read, and in each encoding."""

    @property
    def identity(self) -> tuple[object, object]:
        return type(self), self.folder.resolve()

    def facts(self, flash: bool) -> dict[str, Any]:
        suspected = {}
        for what, errors in zip(self._errors, map(average, self._errors.values()), strict=True):
            best = min(errors, key=errors.__getitem__)
            if errors[best] < _MUCH_BETTER * errors["as read"] and errors["as read"] > _ROUNDING:
                suspected[what] = best
        stored = {"by_count": self.by_count, "declared": self.declared, "suspected": suspected}
        return {"predictions": str(self.folder), **stored}

    def maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        stored, encoding = self._read(name, count)
        material = case.framed(stored.material)
        made_from = next((step["photos"] for step in stored.notes.steps if "photos" in step), None)
        if isinstance(made_from, int | list):
            self._check_photos(name, case, count, made_from)
        elif isinstance(case, Case):
            self._try_encodings(material, case.truth, encoding)
        return material

    def whole_maps(self, name: str, case: Case | RealCase, count: int) -> Material:
        return self._read(name, count)[0].material

    def _read(self, name: str, count: int) -> tuple[StoredMaterial, Encoding]:
        """With the encoding that its albedos were taken to have."""
        if isinstance(source := self.sources[count][name], str):
            raise UserError(source)
        stored = source.read(normal_convention=self.settings.normal_convention, albedo_encoding=self.albedo)
        if "alpha" in self.declared:
            stored.material.roughness.sqrt_()
        return stored, self.albedo or ("linear" if source.kind == "strip" else "srgb")

    def _check_photos(self, name: str, case: Case | RealCase, count: int, made_from: int | list[Any]) -> None:
        """Of a result of ours, which records its photos or their number."""
        used = [] if isinstance(made_from, int) else [Path(str(photo)).name for photo in made_from]
        if (made_from if isinstance(made_from, int) else len(used)) > count:
            self.caution(f"was made from more photos than the {count} that it is listed under, in {{}}", name)
        unseen = {file.name for file in case.files[count:]} if isinstance(case, RealCase) else set()
        # --save-photos numbers the photos anew, so that those names say nothing.
        if unseen.intersection(used) and used != [f"{index:02}.png" for index in range(count)]:
            self.caution("was made from photos that it is scored on as unseen, in {}", name)

    def _try_encodings(self, ours: Material, truth: Material, read_as: Encoding) -> None:
        stored = encode(ours.diffuse, read_as)
        albedos = {"as read": ours.diffuse} | {each: decode(stored, each) for each in get_args(Encoding)}
        other = {"r": ours.roughness**2} if "alpha" in self.declared else {"alpha": ours.roughness.sqrt()}
        for what, images, true in [
            ("albedo", albedos, truth.diffuse),
            ("roughness", {"as read": ours.roughness} | other, truth.roughness),
        ]:
            self._errors[what].append({key: rmse(image, true) for key, image in images.items()})


def _find(folder: Path, materials: Sequence[str], order: str | None) -> dict[str, MaterialSource | str]:
    """For each material its maps, or why there are none. Beside folders, strips and zips may bear its name."""
    loose = None
    found: dict[str, MaterialSource | str] = {}
    for name in materials:
        if (folder / name).is_dir():
            try:
                found[name] = find_material(folder / name, channel_order=order)
            except UserError as error:
                found[name] = str(error)
            continue
        if loose is None:
            search = find_materials(folder, channel_order=order)
            loose, problems = {source.name: source for source in search.sources}, search.problems
        if f"{name}-2" in loose and f"{name}-2" not in materials:
            found[name] = f"{folder} holds several materials of this name"
        else:
            own = (problem for problem in problems if f"{folder / name}." in problem)
            found[name] = loose.get(name) or next(own, f"there is no {folder / name}")
    return found
