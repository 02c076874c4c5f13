"""Height from normals: the surface whose slopes fit them best, in the least-squares sense.

That surface solves Poisson's equation, ∇²z = div(slopes). A cosine transform diagonalises ∇² when the edges
are free, and a Fourier transform when they wrap.
"""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.material.maps import Material, for_bands, row_bands, size_within
from svbrdf.material.resampling import resize
from svbrdf.material.seams import normals_wrap

# A normal that lies almost in the surface would otherwise raise a cliff from one pixel. This allows 84°.
_MIN_NORMAL_Z = 0.1


@torch.no_grad()
def height_from_normals(normal: Float[Tensor, "3 h w"], *, periodic: bool = False) -> Float[Tensor, "1 h w"]:
    """Height in surface units (the longer side spans 2), with a mean of zero.

    By default the edges are free, so nothing bends to meet the opposite edge. With `periodic` the height
    wraps, and the mean slope, which no wrapping surface has, is left out.
    """
    from scipy import fft

    device, normal = normal.device, normal.cpu()
    rows, columns = normal.shape[-2:]
    field = torch.empty(rows, columns, dtype=torch.promote_types(normal.dtype, torch.float32))
    for_bands(lambda band: field[band].copy_(_divergence(normal, band, periodic)), field.shape)

    forward, inverse = (fft.rfft2, fft.irfft2) if periodic else (fft.dctn, fft.idctn)
    spectrum = forward(field.numpy(), overwrite_x=True, workers=torch.get_num_threads())
    across, down = (_eigenvalues(count, periodic).astype(spectrum.real.dtype) for count in (columns, rows))
    for block in row_bands(spectrum.shape):
        spectrum[block] /= np.minimum(down[block, None] + across[: spectrum.shape[1]], -1e-30)
    spectrum[0, 0] = 0
    field = torch.from_numpy(inverse(spectrum, s=field.shape, overwrite_x=True, workers=torch.get_num_threads()))
    return field.mul_(2 / max(rows, columns))[None].to(device)


def surface_height(normal: Float[Tensor, "3 h w"], *, periodic: bool) -> Float[Tensor, "1 h w"]:
    """The height to write for a flat surface: `height_from_normals`, less its ramp and its bowl.

    Integration turns a bias in the normals that nobody sees into a shape far larger than the relief.
    """
    height = height_from_normals(normal, periodic=periodic)
    if periodic:
        return height
    down, across = (_polynomials(count).to(height) for count in height.shape[1:])
    amounts = down.T @ height[0] @ across
    amounts[torch.arange(len(amounts))[:, None] + torch.arange(amounts.shape[1]) > 2] = 0
    height[0].addmm_(down @ amounts, across.T, alpha=-1)
    return height


def height_of(material: Material, *, expect_tiling: bool = False) -> Float[Tensor, "1 h w"]:
    """Its own, or else that of its normals."""
    if "height" in material.extras:
        return material.extras["height"]
    return surface_height(material.normal, periodic=normals_wrap(material.normal, expected=expect_tiling))


def _polynomials(count: int) -> Float[Tensor, "count degree"]:
    """An orthonormal constant, line and parabola, as far as `count` points have them."""
    return torch.linalg.qr(torch.linspace(-1, 1, count, dtype=torch.float64)[:, None] ** torch.arange(3)).Q


def fit_relief(levels: Float[Tensor, "1 h w"], normal: Float[Tensor, "3 h w"]) -> float | None:
    """The surface units that one unit of a height map stands for, judged from the normals beside it.

    None where the two do not show the same relief.
    """
    # At full size, the steps of an 8-bit height map would drown its slopes.
    size = size_within(normal.shape[-2:], 256)
    integrated = height_from_normals(resize(normal, size))
    given, wanted = (
        torch.cat([(rise - rise.mean()).flatten() for rise in (image.diff(dim=1), image.diff(dim=2))])
        for image in (resize(levels, size), integrated)
    )
    agreement = given @ wanted
    if agreement <= 0.2 * given.norm() * wanted.norm():
        return None
    return (agreement / (given @ given)).item()


def _divergence(normal: Float[Tensor, "3 h w"], rows: slice, periodic: bool) -> Float[Tensor, "rows w"]:
    """Of the slopes. The rise between two pixels is the mean of theirs, and nothing rises across a free edge."""
    around = normal.index_select(1, torch.arange(rows.start - 1, rows.stop + 1) % normal.shape[1])
    x, y = around[:2] / (2 * around[2].clamp_min(_MIN_NORMAL_Z))
    x = torch.cat([x[1:-1, -1:], x[1:-1], x[1:-1, :1]], dim=1)
    # Height falls to the right where the normal leans right, and rises down the rows where it leans up.
    fall, rise = x[:, :-1] + x[:, 1:], y[:-1] + y[1:]
    if not periodic:
        fall[:, 0] = fall[:, -1] = 0
        rise[0] *= rows.start > 0
        rise[-1] *= rows.stop < normal.shape[1]
    return rise.diff(dim=0).sub_(fall.diff(dim=1))


def _eigenvalues(count: int, periodic: bool) -> np.ndarray:
    """Of the second difference. As 2 cos - 2, the lowest would cancel to nothing."""
    return -4 * np.sin(np.arange(count) * (np.pi / count / (1 if periodic else 2))) ** 2
