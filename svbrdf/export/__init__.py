"""Materials as other programs read them: one module a target. Importing this package loads no torch."""

FORMATS = ("maps", "strip", "gltf", "materialx", "usd", "blender", "unity", "unreal", "godot")
"""The one table of formats. Each name is a module of this package that defines `TARGET`."""
