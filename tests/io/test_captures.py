import json

import pytest
import torch

from svbrdf.errors import UserError
from svbrdf.io.captures import Capture, read_capture, write_capture

CLEAN = """{"encoding": "srgb", "intensity": 24,
 "photos": [{"file": "shots/top.png", "light": [0.001, 0, 2.75], "camera": [0, -1, 2]}]}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "shots").mkdir()
    (tmp_path / "shots/top.png").touch()
    return tmp_path / "capture.json"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.001", "1e-3").encode(),
        CLEAN.replace("/", "\\\\").encode(),
        CLEAN.replace("/", "\\").encode(),
        CLEAN.replace("srgb", "sRGB").replace("24", "[24, 24.0, 2.4E1]").encode(),
    ],
    ids=["clean", "bom", "utf-16", "crlf", "exponent", "backslashes", "one backslash", "spellings"],
)
def test_as_people_type_it(path, content):
    path.write_bytes(content)
    capture = read_capture(path)
    assert (capture.files, capture.encoding) == ([path.parent / "shots/top.png"], "srgb")
    assert torch.equal(capture.lights, torch.tensor([[0.001, 0, 2.75]]))
    assert torch.equal(capture.cameras, torch.tensor([[0.0, -1, 2]]))
    assert torch.equal(capture.intensity, torch.full((3,), 24.0))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"intensity"', '"intensty"', "unknown key 'intensty'; did you mean 'intensity'"),
        ('"light"', '"Light"', "photo 1: unknown key 'Light'; did you mean 'light'"),
        (', "camera": [0, -1, 2]', "", "photo 1: 'camera' is missing"),
        ('"camera"', '"light"', "'light' is given twice"),
        ('"encoding"', '"version": 2, "new": 1, "encoding"', "format version 2.*upgrade"),
        ("srgb", "rec709", "'encoding' must be"),
        ("24", "0", "'intensity' must be"),
        ("24", "true", "'intensity' must be"),
        ("2.75", "2,75", "'light' must be three numbers"),
        ("2.75", "NaN", "'light' must be three numbers"),
        ("2.75", "-2.75", "above the surface"),
        ("top.png", "gone.png", r"gone\.png does not exist"),
        ("}]}", "},]}", "not valid JSON at line 2"),
        (CLEAN, '{"photos": []}', "one or more photos"),
        (CLEAN, "[]", "one JSON object"),
        (CLEAN, "", "is empty"),
    ],
)
def test_mistakes_are_named(path, old, new, message):
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(UserError, match=rf"capture\.json.*{message}"):
        read_capture(path)


@pytest.mark.parametrize("intensity", [None, torch.tensor([1.5, 2, 3])])
def test_a_written_capture_reads_back(path, intensity):
    photo, lights = path.parent / "shots/top.png", torch.tensor([[0.1, 0.2, 3.3]])
    write_capture(out := path.parent / "out/capture.json", Capture([photo], lights, 2 * lights, None, intensity))
    document, capture = json.loads(out.read_text()), read_capture(out)
    assert (document["version"], document["photos"][0]["file"]) == (1, "../shots/top.png")
    assert capture.files[0].samefile(photo) and capture.encoding is None
    torch.testing.assert_close((capture.lights, capture.cameras, capture.intensity), (lights, 2 * lights, intensity))
