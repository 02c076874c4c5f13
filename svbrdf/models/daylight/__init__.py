"""The `daylight` kind."""

from svbrdf.models.daylight.network import DaylightNetwork

__all__ = ["DaylightNetwork"]
