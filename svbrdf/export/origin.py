"""What the origin of a material says about its metals."""

from svbrdf.io.history import all_steps
from svbrdf.io.materials import StoredMaterial
from svbrdf.io.materials.notes import Notes


def is_authored(stored: StoredMaterial, notes: Notes) -> bool:
    """For `to_metalness`: whether the maps come from a set with a metalness map, or last had `--metal yes`."""
    for step in all_steps(notes.source):
        if isinstance(step.get("authored"), bool):
            return step["authored"]
        # Version 0.1.0 did not record it.
        if isinstance(edits := step.get("edits"), dict) and "metal" in edits:
            return bool(edits["metal"] == "yes")
        if step.get("metalness_map"):
            return True
    return "metalness" in stored.origins
