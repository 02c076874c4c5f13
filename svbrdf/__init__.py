"""Turn photos of a flat surface into a material. Each command is one call here: see docs/python.md."""

import importlib
import os
from typing import Any

__version__ = "0.3.0"

# By default a thread of OpenMP or OpenBLAS that has no work spins for milliseconds. Beside a busy program it then takes
# the core from the thread that it waits for. These spin only long enough to bridge the gap between two operations.
# Both libraries read this once, as they load.
if not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
    os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="2000")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "17")  # 2 to this power, in cycles.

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
