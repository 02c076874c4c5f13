"""The `compact` kind, with the stages that touch up its highlight."""

from svbrdf.models.compact.network import CompactNetwork, without_flash

__all__ = ["CompactNetwork", "without_flash"]
