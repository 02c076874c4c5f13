"""The one prediction path, for a photo of any size.

The network surveys the whole frame once. It then maps the photo at up to three resolutions, in tiles that
know their place in the frame and share that survey. Each resolution keeps only its own detail, and takes
what is broader from the one below, which saw the highlight and the large shapes whole.

Sizes may be symbolic: the ONNX export traces `predict_maps` with one tile a level.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from jaxtyping import Float
from torch import Tensor

from svbrdf.devices import has_fast_bfloat16
from svbrdf.material import Material, unit
from svbrdf.material.maps import DARK
from svbrdf.material.resampling import Size, as_tensor, blur, resize, spread
from svbrdf.models import Hints, Network
from svbrdf.prediction.patching import patch
from svbrdf.progress import progress_bar
from svbrdf.render import surface_points
from svbrdf.threads import in_threads

_EDGE = 8
"""Mirrored pixels around the photo, so that its border is mapped like its inside."""
_EXACT_PIXELS = 1024 * 1024
"""In all photos. A CPU maps more in ways that are quicker, and move the maps by a fraction of an 8-bit level: in
bfloat16 if it can, and in small tiles, one on each core, with narrower margins."""
_QUICK_TILE, _QUICK_TILE_OF_MANY = 864, 448
_BROAD = 2.0
"""A level decides what a blur of this deviation, in its own pixels, leaves."""
_NEAR = 1.5
"""A level that is within this factor of the photo's own size sees nothing more, and may be left out."""
_FAINT_MARGIN = 0.3
"""The inner part of a margin, which is spoilt by about as much as bfloat16 rounds."""
_HALVED = 448
"""The width from which two halves, each on a core, are quicker than one tile."""
_MOST_SIDE_BY_SIDE = 8
_PATCHES, _PATCH = 3, 96
"""A frame's texture is read from this many patches across and down, of this side."""

Photos = Float[Tensor, "n 3 h w"]
MapLevel = Callable[[Photos, Any], Material]
Add = Callable[[Tensor, Tensor], int]
Place = tuple[Size, Size, Add]
"""Of a tile: its first and last row, the same of its columns, and how its maps are faded in."""


def predict_in_tiles(
    network: Network, frame: int, photos: Photos, context: Any, *, wraps: bool = False, progress: bool = False
) -> Material:
    """The maps of photos that are on the CPU. Only one tile at a time goes to a GPU.

    Photos that `wrap` are continued past their borders, so that the maps wrap too.
    """
    *lower, own = dict.fromkeys(level_sizes(network, (photos.shape[-2], photos.shape[-1]), frame))
    quick = network.enlargeable and photos[:, 0].numel() > _EXACT_PIXELS and next(network.parameters()).is_cpu
    if quick and len(lower) > 1 and max(own) < _NEAR * max(lower[-1]):
        lower.pop()
    sizes = [*lower, own]
    pixels = sum(height * width for height, width in sizes)
    with progress_bar(
        desc="Predicting", total=pixels, unit="px", unit_scale=True, leave=False, delay=1, disable=not progress
    ) as bar:
        map_level = functools.partial(map_tiled, network, done=bar.update, wraps=wraps, quick=quick)
        return predict_maps(network, frame, photos, context, sizes, map_level, wraps)


def predict_maps(
    network: Network,
    frame: int,
    photos: Photos,
    context: Any,
    sizes: list[Size],
    map_level: MapLevel,
    wraps: bool = False,
) -> Material:
    """`map_level(photos, context)` maps the photos at one of `sizes`, which run from coarse to the photos' own."""

    def mapped(level: Photos) -> Material:
        """A network's height is in the units of a surface of `frame` pixels."""
        return map_level(level, context).with_height_times(frame / cast(int, torch.sym_max(*level.shape[-2:])))

    material = mapped(photos)
    for size in reversed(sizes[:-1]):
        material = merge(mapped(resize(photos, size)), material, wraps)
    mask = network.highlight_mask(context) if network.always_patched else None
    return material if mask is None else patch(material, mask[0])


def survey_frame(network: Network, frame: int, photos: Photos, hints: Hints) -> Any:
    """The context that all tiles share."""
    device = next(network.parameters()).device
    height, width = photos.shape[-2:]
    # A square grid stands for a frame of any aspect, as in training.
    steps = (torch.arange(frame, device=device) + 0.5) / frame
    rows, columns = (steps * as_tensor(length, device) - 0.5 for length in (height, width))
    points = surface_points((height, width), device, rows=rows, columns=columns)
    context = network.survey(resize(photos, (frame, frame), grow="area").to(device)[None], points[None], hints)
    if not network.looks_twice:
        return context
    # Only the search for the light looks at a second resolution.
    sizes = level_sizes(network, (height, width), frame)[: 2 if hints.light_from is None else 1]
    sizes = sizes if torch.compiler.is_exporting() else list(dict.fromkeys(sizes))
    views = [_cut(network, resize(photos, size), *_whole(network, size)) for size in sizes]
    return network.second_look(context, views, hints)


def level_sizes(network: Network, size: Size, frame: int) -> list[Size]:
    """One size for each of the network's levels, none larger than `size`, and then `size`."""
    longer, limits = torch.sym_max(*size), [level * max(frame, network.least_frame) for level in network.levels]
    limited = [tuple((side * limit - 1) // torch.sym_max(longer, limit) + 1 for side in size) for limit in limits]
    return [*limited, size]  # type: ignore[list-item]


def merge(coarse: Material, fine: Material, wraps: bool = False) -> Material:
    """`fine`, changed to agree with `coarse` on everything broader than a few coarse pixels. Uses `fine` up."""
    # Means over fixed cells would keep or lose a joint by where it falls in them.
    broad = functools.partial(blur, sigma=_BROAD, wraps=wraps)

    def added(low: Tensor, high: Tensor) -> Tensor:
        return high.add_(spread(broad(low - resize(high, coarse.size)), fine.size))

    def scaled(low: Tensor, high: Tensor) -> Tensor:
        gain = spread((broad(low) + DARK) / (broad(resize(high, coarse.size)) + DARK), fine.size)
        return high.add_(DARK).mul_(gain).sub_(DARK).clamp_(0, 1)

    return Material(
        unit(added(coarse.normal, fine.normal)),
        scaled(coarse.diffuse, fine.diffuse),
        added(coarse.roughness, fine.roughness).clamp_(0, 1),
        scaled(coarse.specular, fine.specular),
        {name: added(coarse.extras[name], image) for name, image in fine.extras.items()},
    )


def map_whole(network: Network, photos: Photos, context: Any) -> Material:
    """The photos as one tile."""
    height, width = photos.shape[-2:]
    edge = min(network.margin, _EDGE)
    tile = _cut(network, photos, *_whole(network, (height, width)))
    maps = network.detail(*tile, _with_texture(network, photos, context))[0]
    return maps.map(lambda x: x.narrow(1, edge, height).narrow(2, edge, width))


def map_tiled(
    network: Network, photos: Photos, context: Any, done: Callable[[int], object], wraps: bool, quick: bool
) -> Material:
    """The photos in tiles that fade into each other. The maps stay where the photos are, and `done` counts pixels."""
    bfloat16 = quick and has_fast_bfloat16(photos.device)
    # A user's network may not bear threads, and the tiles of many photos are too large to hold twice.
    few = len(photos) <= _MOST_SIDE_BY_SIDE or photos[:, 0].numel() <= 2.1 * _EXACT_PIXELS
    side_by_side = network.enlargeable and few and next(network.parameters()).is_cpu
    places = _places(network, photos, wraps, quick and side_by_side)
    if side_by_side and len(places) == 1 and photos.shape[-1] >= _HALVED:
        places = _places(network, photos, wraps, least_across=2)
    if len(places) > 1 or wraps or max(photos.shape[-2:]) + 2 * _EDGE > _PATCHES * _PATCH:  # Else it is its own sample.
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            context = _with_texture(network, photos, context)

    def mapped(place: Place) -> Material:
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            return network.detail(*_cut(network, photos, place[0], place[1], wraps), context)[0]

    total: Material | None = None
    parts = in_threads(mapped, places) if side_by_side else map(mapped, places)
    for part, (_, _, add) in zip(parts, places, strict=True):
        total = total or part.map(lambda image: photos.new_zeros(len(image), *photos.shape[-2:]))
        done(max(map(add, total.images, part.images)))
    assert isinstance(total, Material)
    diffuse, roughness, specular = (image.clamp_(0, 1) for image in total.maps[1:])
    return Material(unit(total.normal), diffuse, roughness, specular, total.extras)


def add_tiles(network: Network, photos: Photos, maps: Callable[[Tensor, Tensor], Tensor], total: Tensor) -> None:
    """Fade the `maps` of each tile's photos and points into `total`."""
    places, device = _places(network, photos), next(network.parameters()).device
    parts = in_threads(lambda place: maps(*_cut(network, photos, *place[:2])), places, device)
    for part, (_, _, add) in zip(parts, places, strict=True):
        add(total, part)


def _places(
    network: Network, photos: Photos, wraps: bool = False, quick: bool = False, least_across: int = 1
) -> list[Place]:
    # Memory goes with the number of photos times a tile's area.
    tile = network.tile if len(photos) <= 2 else min(network.tile, max(512, network.tile // 2))
    margin = network.margin
    if quick:
        tile = _QUICK_TILE if len(photos) <= 2 else _QUICK_TILE_OF_MANY
        margin -= int(_FAINT_MARGIN * margin) // network.stride * network.stride
    return [
        (rows, columns, functools.partial(_add_tile, rows[0], columns[0], down, across))
        for rows, down in _spans(network, photos.shape[-2], tile, margin, wraps)
        for columns, across in _spans(network, photos.shape[-1], tile, margin, wraps, least_across)
    ]


def _add_tile(row: int, column: int, down: Tensor, across: Tensor, total: Tensor, maps: Tensor) -> int:
    rows, columns, top, left = len(down), len(across), max(row, 0), max(column, 0)
    inside = maps.to(total.device)[:, top - row :, left - column :][:, :rows, :columns]
    total[:, top : top + rows, left : left + columns].addcmul_(inside, (down[:, None] * across).to(total.device))
    return round(float(down.sum() * across.sum()))


def _spans(
    network: Network, length: int, tile: int, margin: int, wraps: bool = False, least: int = 1
) -> Iterator[tuple[Size, Tensor]]:
    """Each tile's (start, end) along one axis, and its weights inside the photo. Over all tiles they sum to 1."""
    edge = network.margin if wraps else min(network.margin, _EDGE)
    total = _padded(network, length, edge)
    shared = 2 * margin + network.overlap
    count = max(least, math.ceil((total - shared) / (tile - shared)))
    step = math.ceil((total - shared) / count / network.stride) * network.stride
    for index in range(count):
        start = index * step - edge
        end = total - edge if index == count - 1 else start + step + shared
        place = torch.arange(max(start, 0), min(end, length)) + 0.5
        weights = torch.ones_like(place)
        if index > 0:
            weights = weights * _fade((place - start - margin) / network.overlap)
        if index < count - 1:
            weights = weights * _fade((end - margin - place) / network.overlap)
        yield (start, end), weights


def _fade(position: Tensor) -> Tensor:
    return torch.sin(position.clamp(0, 1) * (math.pi / 2)) ** 2


def _padded(network: Network, length: int, edge: int) -> int:
    return (length + 2 * edge + network.stride - 1) // network.stride * network.stride


def _whole(network: Network, size: Size) -> tuple[Size, Size]:
    edge = min(network.margin, _EDGE)
    rows, columns = ((-edge, _padded(network, length, edge) - edge) for length in size)
    return rows, columns


def _cut(network: Network, photos: Photos, rows: Size, columns: Size, wraps: bool = False) -> tuple[Tensor, Tensor]:
    """A tile of the photos and its points, as a batch of one on the network's device."""
    down, across = (torch.arange(end - start, device=photos.device) + start for start, end in (rows, columns))
    return _pick(network, photos, down, across, wraps)


def _with_texture(network: Network, photos: Photos, context: Any) -> Any:
    """From evenly spread patches, joined into one tile. Those of a small photo are its whole tile."""
    if not network.pools_texture:
        return context

    def spread_over(length: int) -> Tensor:
        padded = _padded(network, length, _EDGE)
        blocks = torch.sym_min(padded // network.stride, _PATCHES * _PATCH // network.stride)
        index = torch.arange(blocks * network.stride, device=photos.device)
        gap = (as_tensor(padded, photos.device).long() - _PATCHES * _PATCH).clamp_min(0) // _PATCHES
        return index + gap * (index // _PATCH) + gap // 2 - _EDGE

    rows, columns = map(spread_over, photos.shape[-2:])
    return network.with_texture(context, *_pick(network, photos, rows, columns))


def _pick(
    network: Network, photos: Photos, rows: Tensor, columns: Tensor, wraps: bool = False
) -> tuple[Tensor, Tensor]:
    """Those rows and columns. Past its borders, a photo is mirrored or `wraps`."""

    def continued(index: Tensor, length: int) -> Tensor:
        if wraps:
            return index % length
        period = 2 * as_tensor(length, photos.device).long()
        folded = torch.where(index < 0, -1 - index, index) % period
        return torch.minimum(folded, period - 1 - folded)

    device, (height, width) = next(network.parameters()).device, photos.shape[-2:]
    rows, columns = continued(rows, height), continued(columns, width)
    points = surface_points((height, width), device, rows=rows, columns=columns)
    return photos.index_select(2, rows).index_select(3, columns).to(device)[None], points[None]
