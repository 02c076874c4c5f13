"""The one renderer: BRDF, lights and cameras, shading and the camera's sensor, as pure tensor functions."""

from svbrdf.render.brdf import MIN_ROUGHNESS, brdf
from svbrdf.render.scene import Scene, surface_points
from svbrdf.render.shading import irradiance, render

__all__ = ["MIN_ROUGHNESS", "Scene", "brdf", "irradiance", "render", "surface_points"]
