"""Turn photos of a flat surface into a material. Each command is one call here: see docs/python.md."""

import importlib
from typing import Any

__version__ = "0.3.0"

# Loaded on first use, so that `svbrdf --help` does not wait for torch.
_EXPORTS = {
    "Material": "material",
    "UserError": "errors",
    "Predictor": "prediction.predictor",
    "read_material": "io.materials",
    "write_material": "io.materials",
    "train": "api.train",
    "test": "api.test",
    "finetune": "api.finetune",
    "predict": "api.predict",
    "scan": "api.scan",
    "refine": "api.refine",
    "render_material": "api.render",
    "export_material": "api.export",
    "export_model": "api.export_model",
    "view": "api.view",
    "inspect": "api.inspect",
    "edit": "api.edit",
    "download": "api.download",
    "MaterialDataset": "data.dataset",
    "OwnNetwork": "models",
    "frame": "api.frame",
    "rectify": "api.rectify",
    "run_app": "app.server",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'svbrdf' has no attribute '{name}'")
    return getattr(importlib.import_module(f"svbrdf.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
