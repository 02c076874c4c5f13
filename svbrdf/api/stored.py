"""What the files of a material say about it, for the commands that start from one."""

from typing import Any

from svbrdf.io.materials import MaterialSource, StoredMaterial
from svbrdf.material.height import height_of


def for_editing(stored: StoredMaterial, source: MaterialSource, *, with_height: bool = True) -> dict[str, Any]:
    """The keywords for `finish` or `lay_out`. The material has its own height map, or else that of its normals."""
    material, from_library = stored.material, source.kind in ("download", "parquet")
    if with_height:
        material = material.with_extras(height=stored.scaled_height(source.name))
        material = material.with_extras(height=height_of(material, expect_tiling=from_library))
    return {
        "material": material,
        "width_metres": stored.notes.width_metres,
        "expect_tiling": from_library,
        "authored": _is_authored(stored),
    }


def step_record(command: str, stored: StoredMaterial, source: MaterialSource) -> dict[str, Any]:
    """For the "source" of the result's material.json."""
    record = {"command": command, "material": source.name, "metalness_map": "metalness" in stored.origins}
    return record | stored.notes.as_earlier()


def _is_authored(stored: StoredMaterial) -> bool:
    """For `to_metalness`: whether the maps come from a set with a metalness map, or last had `--metal yes`."""
    for step in stored.notes.steps:
        if isinstance(step.get("authored"), bool):
            return step["authored"]
        # Version 0.1.0 did not record it.
        if isinstance(edits := step.get("edits"), dict) and "metal" in edits:
            return bool(edits["metal"] == "yes")
        if step.get("metalness_map"):
            return True
    return "metalness" in stored.origins
