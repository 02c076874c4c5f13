"""Filling the HTML templates of pages that show the viewer. All values are escaped: names come from users' files."""

from functools import cache
from typing import Any

import jinja2

from svbrdf.render import MIN_ROUGHNESS, standard

ENVIRONMENT: dict[str, Any] = {
    "sky": [0.50, 0.53, 0.58],
    "ground": [0.15, 0.14, 0.12],
    "lampDirection": [[-0.48, 0.60, 0.64], [0.80, 0.0, 0.60], [0.36, 0.48, -0.80]],
    "lampIrradiance": [[2.5, 2.4, 2.25], [0.45, 0.48, 0.52], [1.0, 1.0, 1.0]],
    "lampSpread": [0.06, 0.16, 0.1],
}
"""The radiance above and below the horizon (+Y is up), and a key, a fill and a back lamp with their spread in radians.

A matt surface that faces the camera gets an irradiance near π, and so shows about its own colour.
"""


def fill_template(package: str, name: str, /, **values: Any) -> str:
    """A template of `package`. It can use the files in templates/ and static/, of that package and of this one."""
    return _templates(package).get_template(name).render(**values).lstrip()


@cache
def _templates(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader(
        [jinja2.PackageLoader(each, folder) for each in (package, __package__) for folder in ("templates", "static")]
    )
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )

    def static(name: str) -> str:
        return loader.get_source(templates, name)[0]

    # The viewer opens on the first photo of the standard capture.
    viewer_settings = {
        "shader": "\n".join(static(f"{part}.glsl") for part in ("maps", "edits", "lighting", "surface")),
        "environment": ENVIRONMENT,
        "distance": standard.DISTANCE,
        "intensity": standard.INTENSITY,
        "minRoughness": MIN_ROUGHNESS,
    }
    templates.globals.update(static=static, viewer_settings=viewer_settings)
    return templates
