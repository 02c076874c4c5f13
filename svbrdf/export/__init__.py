"""Materials as other programs read them: one module a target. Importing this package loads no torch."""

FORMATS = ("maps", "strip", "gltf", "materialx", "usd", "blender", "unity", "unreal", "godot")
