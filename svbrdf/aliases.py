"""The import paths of earlier releases, for modules that have moved since."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "height": "material.height",
    "export.metalness": "material.metalness",
    "inference": "prediction",
    "inference.evaluate": "evaluation.materials",
    "inference.lighting": "refinement.camera_fit",
    "inference.predictor": "prediction.predictor",
    "inference.refine": "refinement.fitting",
    "inference.tileable": "material.tileable",
    "inference.tiling": "prediction.tiles",
    **{f"inference.{name}": f"capture.{name}" for name in ("exposure", "frame_sheet", "markers", "pose", "rectify")},
    **{f"io.{name}": f"io.images.{name}" for name in ("decoding", "headers", "profiles", "rasters")},
    **{f"io.{name}": f"io.materials.{name}" for name in ("folders", "search", "sources", "strips")},
    **{f"models.{name}": f"models.shared.{name}" for name in ("cues", "layers", "light", "normal_unet", "symmetry")},
    "models.texture": "models.shared.texture",
}


class _Aliases:
    """A finder and loader. An old module is a stand-in that reads its names from the new one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != "svbrdf" or old not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=old == "inference")  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]

        def moved(name: str) -> Any:
            if f"{old}.{name}" in MOVED:
                return importlib.import_module(f"{module.__name__}.{name}")
            return getattr(importlib.import_module(f"svbrdf.{MOVED[old]}"), name)

        vars(module)["__getattr__"] = moved


def install() -> None:
    """Appended last, so that it only sees imports that no real module answers."""
    sys.meta_path.append(_Aliases())
