"""Whole captures of a known sample: strong paint with a grey card, a metal plate, a glossy patch and a round boss.

Nothing here comes from the simulator that the networks are trained on, but for the renderer. `path_traced` does
without that too.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from svbrdf.io.images import write_image
from svbrdf.material import Material, normal_from_tilt
from svbrdf.material.resampling import blur
from svbrdf.metrics import shown
from svbrdf.render import Scene, render, surface_points

PAINTS = (0.55, 0.05, 0.04), (0.04, 0.12, 0.5), (0.06, 0.4, 0.08), (0.35, 0.33, 0.3)
METALS = (1.0, 0.77, 0.34), (0.91, 0.92, 0.92), (0.95, 0.64, 0.54)


@dataclass(frozen=True)
class Sample:
    height: torch.Tensor
    color: torch.Tensor
    roughness: torch.Tensor
    regions: dict[str, torch.Tensor]
    """Masks: "paint", "card", "metal", "gloss", "boss" and "backdrop"."""

    @property
    def material(self):
        down, right = torch.gradient(self.height, spacing=2 / max(self.height.shape))
        metalness = self.regions["metal"][None].float()
        material = Material.from_metalness(
            normal_from_tilt(torch.stack([-right, down])), self.color, self.roughness[None], metalness
        )
        return replace(material, specular=material.specular * ~self.regions["backdrop"])

    def inside(self, region):
        """Without its rim, where a pixel may be either."""
        return F.max_pool2d((~self.regions[region])[None].float(), 5, 1, 2)[0] == 0


def make_sample(size, seed=0, *, backdrop=False, boss=0.5, grain=0.15):
    """`boss` and `grain` are the steepest slope of the one, and the typical slope of the other."""
    generator = torch.Generator().manual_seed(seed)
    points = surface_points(size)
    half = min(size) / max(size) * (0.7 if backdrop else 1)
    x, y = points[:2] / half

    def noise(sigma):
        field = blur(torch.randn(1, *size, generator=generator), sigma)[0]
        return field / field.std()

    def box(left, right, bottom, top):
        return (x > left) & (x < right) & (y > bottom) & (y < top)

    radius2 = (x * x + y * y) / 0.45**2
    regions = {
        "card": box(-0.95, -0.5, 0.45, 0.95),
        "metal": box(0.5, 1, -1, 0.2),
        "gloss": box(-1, -0.5, -1, 0.2),
        "boss": radius2 < 1,
        "backdrop": ~box(-1, 1, -1, 1) if backdrop else torch.zeros(size, dtype=torch.bool),
    }
    regions["paint"] = ~torch.stack([*regions.values()]).any(0)

    bumps = noise(1.6) + 1.5 * noise(3)
    bumps *= grain / torch.stack(torch.gradient(bumps, spacing=2 / max(size))).std()
    dome = (1 - radius2).clamp_min(0) * (boss * 0.45 * half / 2)
    color = torch.tensor(PAINTS[seed % len(PAINTS)])[:, None, None] * (0.12 * noise(1.2)).exp()
    roughness = torch.full(size, 0.75)
    for name, own, rough in (
        ("card", (0.18,) * 3, 0.75),
        ("metal", METALS[seed % len(METALS)], 0.4),
        ("gloss", (0.25, 0.15, 0.04), 0.3),
        ("boss", (0.5, 0.45, 0.1), 0.6),
        ("backdrop", (0.0,) * 3, 1.0),
    ):
        color[:, regions[name]], roughness[regions[name]] = torch.tensor(own)[:, None], rough
    return Sample(dome + bumps * blur((~regions["backdrop"])[None].float(), 1)[0].pow(4), color, roughness, regions)


def lamp_directions(count, elevation=45):
    """A ring of up to eight from the right, and for more a dome from 25° to 80°."""
    index = torch.arange(count)
    azimuth = index * (2 * math.pi / count if count <= 8 else 2.39996)
    up = (torch.full((count,), float(elevation)) if count <= 8 else torch.linspace(25, 80, count)).deg2rad()
    return torch.stack([azimuth.cos() * up.cos(), azimuth.sin() * up.cos(), up.sin()], dim=1)


def rendered(sample, towards, distance, camera):
    """Linear photos with cast shadows, in which a white surface under a lamp straight above shows as 1."""
    scene = Scene.point(towards * distance, (0, 0, camera), math.pi * distance**2)
    photos, size = render(sample.material, scene), sample.height.shape
    surface = surface_points(size) + torch.tensor([0, 0, 1])[:, None, None] * sample.height
    to_grid = torch.tensor([max(size) / size[1], -max(size) / size[0]])
    for photo, lamp in zip(photos, towards * distance, strict=True):
        ray = F.normalize(lamp[:, None, None] - surface, dim=0)
        places = (surface + ray * torch.linspace(0.03, 0.5, 24)[:, None, None, None]).movedim(1, -1)
        ground = F.grid_sample(sample.height.expand(24, 1, *size), places[..., :2] * to_grid, align_corners=False)
        photo *= (ground[:, 0] <= places[..., 2]).all(0)
    return photos


def path_traced(sample, towards, distance):
    """The same by Mitsuba, from straight above: a true mesh, Disney's BRDF, and light that bounces."""
    import mitsuba as mi

    mi.set_variant("scalar_rgb")
    rows, columns = size = sample.height.shape

    def texture(image):
        bitmap = mi.Bitmap(image.movedim(0, -1).contiguous().numpy())
        return {"type": "bitmap", "bitmap": bitmap, "raw": True, "filter_type": "nearest"}

    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(
        {
            "type": "principled",
            "base_color": texture(sample.color),
            "roughness": texture(sample.roughness[None]),
            "metallic": texture(sample.regions["metal"][None].float()),
        }
    )
    corner = torch.arange(rows * columns).view(size)[:-1, :-1].reshape(-1, 1, 1)
    faces = corner + torch.tensor([[0, columns, 1], [1, columns, columns + 1]])
    vertices = torch.cat([surface_points(size)[:2], sample.height[None]])
    places = torch.meshgrid((torch.arange(columns) + 0.5) / columns, (torch.arange(rows) + 0.5) / rows, indexing="xy")
    mesh = mi.Mesh("sample", rows * columns, faces.numel() // 3, properties, True, True)
    parameters = mi.traverse(mesh)
    parameters["faces"] = faces.flatten().numpy().astype(np.uint32)
    for name, image in (("positions", vertices), ("texcoords", torch.stack(places))):
        parameters[f"vertex_{name}"] = image.movedim(0, -1).flatten().numpy()
    parameters.update()

    half_width = columns / max(size)
    view = mi.ScalarTransform4f().look_at([0, 0, 5], [0, 0, 0], [0, 1, 0]).scale([half_width, half_width, 1])
    film = {"type": "hdrfilm", "width": columns, "height": rows, "rfilter": {"type": "box"}}
    scene = mi.load_dict(
        {
            "type": "scene",
            "integrator": {"type": "path", "max_depth": 4},
            "sensor": {"type": "orthographic", "to_world": view, "film": film},
            "lamp": {"type": "point", "intensity": math.pi * distance**2},
            "sample": mesh,
        }
    )
    parameters, photos = mi.traverse(scene), []
    for lamp in towards * distance:
        parameters["lamp.position"] = lamp.tolist()
        parameters.update()
        photos.append(torch.from_numpy(np.array(mi.render(scene, spp=16))).movedim(-1, 0))
    return torch.stack(photos)


def write_series(folder, photos, towards=None, names=None):
    """As 8-bit files with a little noise; with `towards`, beside an `.lp` file."""
    names = [f"{name}.png" for name in names or (f"IMG_{index + 1}" for index in range(len(photos)))]
    noise = 0.0005 * torch.randn(photos.shape, generator=torch.Generator().manual_seed(0))
    for name, photo in zip(names, photos + noise, strict=True):
        write_image(folder / name, shown(photo))
    if towards is not None:
        lines = [f"{name} {x} {y} {z}" for name, (x, y, z) in zip(names, towards.tolist(), strict=True)]
        (folder / "dirs.lp").write_text("\n".join([str(len(lines)), *lines]))
    return folder
