"""Typed, validated settings. Nothing here imports torch."""

from svbrdf.config.loading import differences, from_dict, load_config, packaged_configs, parse_overrides, to_yaml
from svbrdf.config.networks import NetworkConfig
from svbrdf.config.scenes import SceneConfig
from svbrdf.config.settings import AugmentConfig, Config, DataConfig, LossConfig, OptimizerConfig

__all__ = [
    "AugmentConfig",
    "Config",
    "DataConfig",
    "LossConfig",
    "NetworkConfig",
    "OptimizerConfig",
    "SceneConfig",
    "differences",
    "from_dict",
    "load_config",
    "packaged_configs",
    "parse_overrides",
    "to_yaml",
]
