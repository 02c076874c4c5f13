"""The `compact` kind, with the stages that touch up its highlight."""

from svbrdf.models.compact.network import CompactNetwork

__all__ = ["CompactNetwork"]
