"""What the origin of a material says about its metals."""

from typing import Any

from svbrdf.io.materials import StoredMaterial
from svbrdf.io.materials.notes import Notes


def is_authored(stored: StoredMaterial, notes: Notes) -> bool:
    """For `to_metalness`: whether the maps come from a set with a metalness map, or last had `--metal yes`."""
    step: Any = notes.source
    while isinstance(step, dict):
        if isinstance(step.get("authored"), bool):
            return step["authored"]
        # Version 0.1.0 did not record it.
        if isinstance(edits := step.get("edits"), dict) and "metal" in edits:
            return bool(edits["metal"] == "yes")
        if step.get("metalness_map"):
            return True
        step = step.get("from")
    return "metalness" in stored.origins
