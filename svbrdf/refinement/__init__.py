"""Fitting maps, and the camera, to photos through the renderer."""
