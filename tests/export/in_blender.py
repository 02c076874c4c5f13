"""Run by test_blender.py with the `bpy` module: imports the exports in the working folder, and writes what it finds.

Not a test module: Blender has its own numpy, and cannot share a process with svbrdf.
"""

import json
import math
import runpy
import warnings
from pathlib import Path

import bpy

found = {}


def clear():
    for items in (bpy.data.objects, bpy.data.materials, bpy.data.images):
        for item in list(items):
            items.remove(item)
    bpy.context.view_layer.update()


def run_script(folder):
    with warnings.catch_warnings(action="error"):
        runpy.run_path(str(next(Path(folder).glob("*_blender.py"))), run_name="__main__")
    bpy.context.view_layer.update()


def describe(item):
    material = item.active_material
    if material is None:
        return None
    nodes = material.node_tree.nodes

    def of_kind(kind):
        return [node for node in nodes if node.bl_idname == f"ShaderNode{kind}"]

    return {
        "material": material.name,
        "size": list(item.dimensions[:2]),
        "repeats": [list(node.inputs["Scale"].default_value[:2]) for node in of_kind("Mapping")],
        "relief": [node.inputs["Scale"].default_value for node in of_kind("Displacement")],
        "coordinates": {
            node.label: [link.from_node.bl_idname for link in node.inputs["Vector"].links]
            for node in of_kind("TexImage")
        },
    }


def render(name, width, facing=(0, 0, 0)):
    """96 × 64, from straight above, under a sun of strength 2 from the top of the picture at 45°."""
    scene = bpy.context.scene
    rig = bpy.data.objects.new("rig", None)
    rig.rotation_euler = facing
    sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
    sun.data.energy, sun.data.angle, sun.rotation_euler = 2, 0, (-math.pi / 4, 0, 0)
    camera = scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    camera.data.type, camera.data.ortho_scale, camera.location = "ORTHO", width, (0, 0, 3)
    sun.parent = camera.parent = rig
    for item in (rig, sun, camera):
        scene.collection.objects.link(item)
    scene.world = None
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    scene.cycles.filter_width = 0.01
    scene.render.threads_mode, scene.render.threads = "FIXED", 1
    scene.render.resolution_x, scene.render.resolution_y, scene.render.dither_intensity = 96, 64, 0
    scene.view_settings.view_transform, scene.render.filepath = "Standard", str(Path(f"{name}.png").resolve())
    bpy.ops.render.render(write_still=True)


def add_plane(name, size):
    bpy.ops.mesh.primitive_plane_add(size=1)
    bpy.context.object.name, bpy.context.object.scale = name, (*size, 1)
    return bpy.context.object


clear()
run_script("real")
found["new plane"] = describe(*bpy.data.objects)
render("script", 0.6)

clear()
add_plane("floor", (1.8, 1.2))
run_script("real")
render("selection", 1.8)

clear()
bare = add_plane("no UVs", (1.8, 1.2))
bare.data.uv_layers.remove(bare.data.uv_layers[0])
run_script("real")
render("no UVs", 1.8)

clear()
planes = [add_plane(*each) for each in [("floor", (3, 2)), ("twin", (3, 2)), ("shelf", (1.2, 0.2)), ("other", (1, 1))]]
bpy.ops.object.light_add()
bpy.ops.object.text_add()
for plane in planes[:3]:
    plane.select_set(True)
bpy.data.objects["Point"].select_set(True)
run_script("real")
found["selection"] = {item.name: describe(item) for item in bpy.data.objects}

clear()
plane = add_plane("floor", (300, 200))
bpy.context.scene.unit_settings.scale_length = 0.01
bpy.ops.object.mode_set(mode="EDIT")
run_script("real")
found["centimetres"] = describe(plane)
run_script("unsized")
found["unsized"] = describe(plane)
bpy.context.scene.unit_settings.scale_length = 1

for name, pattern, load in [
    ("usd", "*.usda", bpy.ops.wm.usd_import),
    ("usd-specular", "*.usda", bpy.ops.wm.usd_import),
    ("gltf", "*.glb", bpy.ops.import_scene.gltf),
]:
    clear()
    load(filepath=str(next(Path(name).resolve().glob(pattern))))
    render(name, 0.6, facing=(math.pi / 2, 0, 0))  # These formats have Y up, so the plane stands.

Path("found.json").write_text(json.dumps(found))
