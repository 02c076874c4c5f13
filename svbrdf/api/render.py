"""`svbrdf render`: one picture of a material under one light."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.color import Encoding
from svbrdf.devices import choose_device
from svbrdf.errors import Option, UserError, as_user_errors
from svbrdf.io.images import FLOAT_SUFFIXES, check_format, write_image
from svbrdf.io.materials import NormalConvention, find_material
from svbrdf.io.outputs import OutputFile
from svbrdf.material import Material
from svbrdf.material.maps import row_bands
from svbrdf.render import Scene, render, standard, surface_points
from svbrdf.render.sensor import Sensor, develop

GreyOrRGB = float | Sequence[float]

LARGEST = 1e9
"""Of a position, or a factor on the radiance: three of them and a highlight still multiply within float32."""


@as_user_errors()
@torch.no_grad()
def render_material(
    material: str | Path | Material,
    out: str | Path | None = None,
    *,
    light: Sequence[float] | None = None,
    camera: Sequence[float] = (0, 0, standard.DISTANCE),
    intensity: GreyOrRGB | None = None,
    directional: bool = False,
    cone: float | None = None,
    ambient: GreyOrRGB = 0.0,
    exposure: float = 1.0,
    white_balance: GreyOrRGB = 1.0,
    noise: float = 0.0,
    seed: int = 0,
    encoding: Encoding | None = None,
    bits: int = 8,
    normal_convention: NormalConvention = "auto",
    channel_order: str | None = None,
    device: str | torch.device = "auto",
    overwrite: bool = False,
) -> Float[Tensor, "3 h w"]:
    """Render at the material's size, write the picture to `out` if given, and return its values.

    With no `out`, or one that ends in .exr or .npy, the values are linear and not clipped. Otherwise they
    are clipped, encoded (sRGB by default) and rounded to `bits`.

    `light` defaults to `camera`, which makes it a flash. With `directional` it is the direction towards the
    light, and `intensity` is the irradiance (default π, under which white paper is 1; else 24).
    `cone` aims a point light at the centre, and is the angle in degrees from its axis at which it is half
    as strong. `ambient` is the radiance of an even light from all around. `exposure` and `white_balance`
    multiply the radiance, and `noise` is the standard deviation of what is added after them.
    `overwrite` replaces a file that is not an earlier render of this material.
    """
    target = choose_device(device)
    scene = _scene(camera if light is None else light, camera, intensity, directional, cone, ambient, target)
    gain = (_rgb("--exposure", exposure) * _rgb("--white-balance", white_balance)).to(target)[:, None, None]
    _rgb("--noise", noise)
    sensor = _sensor(None if out is None else Path(out), encoding, bits)
    source = None if isinstance(material, Material) else find_material(material, channel_order=channel_order)
    output = None
    if out is not None:
        subject = () if isinstance(material, Material) else material
        inputs = source.files if source else ()
        output = OutputFile(out, command="render", subject=subject, inputs=inputs, overwrite=overwrite)
    if source is not None:
        material = source.read(normal_convention=normal_convention).material
    assert isinstance(material, Material)

    # Shading takes many times the memory of its result, so it goes a band of rows at a time.
    image = torch.empty(3, *material.size)
    generator = torch.Generator().manual_seed(seed % 2**63)
    for rows in row_bands(material.size):
        points = surface_points(material.size, target, rows=torch.arange(rows.start, rows.stop))
        band = gain * render(material[:, rows].to(target), scene, points)
        if noise:
            band += noise * torch.randn(band.shape, generator=generator).to(target)
        image[:, rows] = band if sensor is None else develop(band, sensor)
    if output is not None:
        with output.writing() as path:
            write_image(path, image, bits)
    return image


def _scene(
    light: Sequence[float],
    camera: Sequence[float],
    intensity: GreyOrRGB | None,
    directional: bool,
    cone: float | None,
    ambient: GreyOrRGB,
    device: torch.device,
) -> Scene:
    if intensity is None:
        intensity = math.pi if directional else standard.INTENSITY
    cone_power = None
    if cone is not None:
        if directional:
            raise UserError("--cone is for a point light; leave out --cone or --directional")
        Option("cone", cone).check_range(1, 89.99)
        cone_power = torch.tensor([math.log(0.5) / math.log(math.cos(math.radians(cone)))], device=device)
    return Scene(
        camera=_position("--camera", camera).to(device),
        light=_position("--light", light).to(device),
        intensity=_rgb("--intensity", intensity).to(device),
        directional=directional,
        cone_target=None if cone is None else torch.zeros(3, device=device),
        cone_power=cone_power,
        ambient=_rgb("--ambient", ambient).to(device),
    )


def _sensor(out: Path | None, encoding: Encoding | None, bits: int) -> Sensor | None:
    """None where the result stays linear radiance."""
    if out is not None:
        try:
            check_format(out.suffix, bits)
        except UserError as error:
            raise UserError(f"cannot write {out}: {error}") from error
    Option("encoding", encoding or "srgb").check_choice(get_args(Encoding))
    if out is not None and out.suffix.lower() not in FLOAT_SUFFIXES:
        return Sensor(encoding=encoding or "srgb", bits=bits)
    if encoding not in (None, "linear"):
        raise UserError(f"--encoding {encoding} needs an --out in .png, .jpg or .tif; other results are linear")
    return None


def _position(option: str, values: Sequence[float]) -> Tensor:
    position = torch.as_tensor(values, dtype=torch.float32)
    if position.shape != (3,) or not (position.abs() <= LARGEST).all() or position[2] <= 0:
        raise UserError(
            f"{option} must be X,Y,Z within {LARGEST:g} and with Z above 0, the camera's side of the surface: "
            f"not {values}"
        )
    return position


def _rgb(option: str, values: GreyOrRGB) -> Tensor:
    rgb = torch.as_tensor(values, dtype=torch.float32).flatten()
    if len(rgb) not in (1, 3) or not ((rgb >= 0) & (rgb <= LARGEST)).all():
        raise UserError(f"{option} must be from 0 to {LARGEST:g}, not {values}")
    return rgb.expand(3)
