"""The commands' messages, for someone who sees controls and file names rather than options and the shelf's paths."""

import os
import re
from pathlib import Path

from svbrdf.api.studio.shelf import ID, SCRATCH, SOURCES

_PHRASES = {
    "`svbrdf edit --square --size 2048` gives one": "“Square” and a size of 2048 give one",
    "give --overwrite": "save again to be asked",
    "another --out": "another folder",
    "add --tileable": "tick “Make it tile”",
    "give --light-from": "point to where the lamp was",
    "give --light flash": "choose “Flash” under Frame",
    "give --light daylight": "choose “Daylight” under Frame",
    "that --extend": "that extending by",
    "this --size": "this size",
    "give --corners": "drag the corners",
    "give --setup lamp": "choose the set-up “Lamp”",
    "give --size or --square": "choose a smaller size, or “Square”",
    "lower --size": "choose a smaller size",
    "give a --relief": "set a relief strength",
    "a --brightness": "a brightness",
    "--normal-convention gl keeps": "“OpenGL” under Frame keeps",
    "--heal: the mask has no white": "nothing inside the frame is painted",
    "--mask: the mask has no white": "nothing inside the frame is painted",
    "from --light-from": "that you pointed to",
    "--setup says so": "you set it",
    "--corners must": "the corners must",
    "use `svbrdf predict`": "bring one photo alone",
    "or give --photo-encoding": "and bring it again",
    "--setup phone:": "The set-up “Phone”:",
    "drop the option": "choose “Auto”",
}
_PATTERNS = {
    r"Choose one, as in '.*#.*'": "Bring one at a time",
    r"renew it with --export (\w+)": r"tick \1 under Formats to renew it",
    r"; or give --channel-order.*": "",
    r"give it as a material, as in `.*`": "bring it alone, as a material",
}
_CONTROLS = {"corners": "Crop", "light-from": "The light's direction", "size": "Longer side", "width": "Real width"}
_CONTROLS |= {"export": "Formats", "tileable": "Make it tile", "setup": "Set-up", "normal-convention": "Normals"}
_CONTROLS |= {name: name.title() for name in ("light", "square", "relief", "brightness", "rotate", "extend", "heal")}
"""For the options in any other message."""


def plain(message: str, shelf: Path) -> str:
    slash = re.escape(os.sep)
    home = f"{re.escape(str(shelf))}{slash}(?:{re.escape(SCRATCH)}{slash})?{ID.pattern}{slash}"
    message = re.sub(f"{home}{SOURCES}(?!{slash})", "What you brought", message)
    for option, control in _PHRASES.items():
        message = message.replace(option, control)
    for pattern, words in _PATTERNS.items():
        message = re.sub(pattern, words, message)
    # Before the paths go, so that a file's name that starts like an option is still behind its slash.
    message = re.sub(r"(?<!\S)--([a-z-]+)", lambda m: f"“{_CONTROLS[m[1]]}”" if m[1] in _CONTROLS else m[0], message)
    return re.sub(f"{home}(?:{SOURCES}{slash})?", "", message)
