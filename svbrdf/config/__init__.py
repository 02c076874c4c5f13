"""Typed, validated settings. Nothing here imports torch."""

from svbrdf.config.loading import (
    differences,
    from_dict,
    load_config,
    packaged_configs,
    parse_overrides,
    to_dict,
    to_yaml,
)
from svbrdf.config.settings import (
    AugmentConfig,
    Config,
    DataConfig,
    LossConfig,
    NetworkConfig,
    OptimizerConfig,
    SceneConfig,
    SpeedConfig,
    TrainConfig,
)

__all__ = [
    "AugmentConfig",
    "Config",
    "DataConfig",
    "LossConfig",
    "NetworkConfig",
    "OptimizerConfig",
    "SceneConfig",
    "SpeedConfig",
    "TrainConfig",
    "differences",
    "from_dict",
    "load_config",
    "packaged_configs",
    "parse_overrides",
    "to_dict",
    "to_yaml",
]
