import pytest

from svbrdf import UserError
from svbrdf.io.lamp_positions import read_lamp_positions
from svbrdf.io.photo_sets import find_photo_set, split_sets


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "name", ["my photo.jpg", '"MY PHOTO.JPG"', "C:\\Users\\José\\my photo.jpg", "/home/a/jpeg-exports/b.jpg", "é.jpg"]
)
def test_an_lp_file_is_read_as_programs_write_it(tmp_path, encoding, name):
    touch(tmp_path, "assembly/my photo.jpg", "assembly/é.jpg", "jpeg-exports/b.jpg")
    (tmp_path / "assembly/a.lp").write_bytes(f"1  \r\n\r\n{name}\t0,6 0 8e-1 \r\n".encode(encoding))
    lamps = read_lamp_positions(tmp_path / "assembly/a.lp")
    assert lamps.files[0].name.casefold() in name.casefold() and lamps.files[0].exists()
    assert lamps.directions[0].tolist() == pytest.approx([0.6, 0, 0.8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg 0 0 1", "must start with the number"),
        ("0", "must start with the number"),
        ("2\na.jpg 0 0 1", "announces 2 photos and lists 1"),
        ("1\na.jpg 0 1", "line 2: write"),
        ("1\na.jpg 0 0 0", "no direction"),
        ("1\na.jpg nan 0 1", "no direction"),
        ("1\nb.jpg 0 0 1", "b.jpg was not found"),
        ("1\n" + "b" * 5000 + " 0 0 1", "was not found"),
        ("1\n" + "a/" * 100_000 + "b.jpg 0 0 1", "b.jpg was not found"),
        ("2\na.jpg 0 0 1\nC:\\other\\a.jpg 0 1 1", "a.jpg is listed twice"),
        ("1\na\0.jpg 0 0 1", "was not found"),
        ("1" + " " * 2**20, "the limit"),
    ],
    ids=range(12),
)
def test_a_bad_lp_file_is_explained(tmp_path, text, message):
    touch(tmp_path, "a.jpg")
    (tmp_path / "a.lp").write_text(text)
    with pytest.raises(UserError, match=message):
        read_lamp_positions(tmp_path / "a.lp")


def test_a_folder_gives_its_photos_in_the_order_of_their_numbers_and_no_map(tmp_path):
    touch(tmp_path, "metal_10.jpg", "metal_2.jpg", "metal_1.jpg", "reference_normal.jpg", "live.mov", "twig.png")
    found = find_photo_set([tmp_path], [tmp_path / "twig.png"])
    assert [file.stem for file in found.files] == ["metal_1", "metal_2", "metal_10"] and found.name == tmp_path.name


@pytest.mark.parametrize("names", [["Scan.jpeg", "Scan 1.jpeg", "Scan 2.jpeg"], ["Image.png", "Image (2).png"]])
def test_a_scanners_first_file_has_no_number(tmp_path, names):
    touch(tmp_path, *names)
    assert [file.name for file in find_photo_set([tmp_path]).files] == names


def test_a_video_stands_alone(tmp_path):
    touch(tmp_path, "one/a.MP4", "b.jpg")
    assert find_photo_set([tmp_path / "one"]).is_video and find_photo_set([tmp_path / "one/a.MP4"]).name == "a"
    with pytest.raises(UserError, match="give it alone"):
        find_photo_set([tmp_path / "b.jpg", tmp_path / "one/a.MP4"])


@pytest.mark.parametrize(
    ("given", "sets"),
    [
        (["a", "b"], [["a"], ["b"]]),
        (["a", "off.jpg"], [["a", "off.jpg"]]),
        (["a", "clip.mp4", "off.jpg", "on.jpg"], [["a"], ["clip.mp4"], ["off.jpg", "on.jpg"]]),
        (["shelf"], [["shelf/2"], ["shelf/10"], ["shelf/deep/dome"]]),
        (["one each"], [["one each"]]),
    ],
)
def test_each_folder_is_a_surface(tmp_path, given, sets):
    touch(tmp_path, "a/1.jpg", "a/2.jpg", "a/sub/1.jpg", "a/sub/2.jpg", "b/1.jpg", "b/2.jpg", "off.jpg", "on.jpg")
    touch(tmp_path, "shelf/10/1.jpg", "shelf/10/2.jpg", "shelf/2/v.mp4", "shelf/deep/dome/a.lp", "clip.mp4")
    touch(tmp_path, "one each/left/1.jpg", "one each/top/1.jpg")
    assert split_sets([tmp_path / name for name in given]) == [[tmp_path / name for name in each] for each in sets]


def test_folders_that_are_named_by_a_role_are_parts_of_a_surface(tmp_path):
    folders = "oak/cross", "oak/parallel", "slate", "slate/backlit", "slate/other", "cross stitch"
    touch(tmp_path, *(f"{folder}/{index}.jpg" for folder in folders for index in (1, 2)))
    assert split_sets([tmp_path]) == [[tmp_path / name] for name in ("cross stitch", "oak", "slate")]
    assert len(split_sets([tmp_path / "oak/cross", tmp_path / "oak/parallel"])) == 1
    slate = find_photo_set([tmp_path / "slate"])
    assert len(slate.files) == 4 and list(slate.unused) == ["other/"]


def test_the_clips_of_live_photos_are_passed_over(tmp_path):
    touch(tmp_path, "IMG_1.JPG", "IMG_1.MOV", "IMG_2.HEIC", "IMG_2.mov")
    stills = [tmp_path / "IMG_1.JPG", tmp_path / "IMG_2.HEIC"]
    assert split_sets(sorted(tmp_path.iterdir())) == [stills] and find_photo_set([tmp_path]).files == stills


def test_the_folders_of_rti_programs_open_as_they_are(tmp_path):
    touch(
        tmp_path,
        *(f"{folder}/{name}.jpg" for folder in ("b/jpeg-exports", "b/original-captures", "r", "d") for name in "12"),
    )
    (tmp_path / "b/assembly-files").mkdir()
    for file, stem in (
        ("b/assembly-files/coin.lp", "C:\\RTI\\coin\\jpeg-exports\\"),
        ("r/sphere.lp", ""),
        ("r/sphere1.lp", ""),
        ("d/dome.lp", "LED"),
    ):
        (tmp_path / file).write_text(f"2\n{stem}1.jpg 0 0 1\n{stem}2.jpg 0 3 4\n")
    assert split_sets([tmp_path]) == [[tmp_path / name] for name in "bdr"]
    for name, photo in (("b", "b/jpeg-exports/2.jpg"), ("r", "r/2.jpg"), ("d", "d/2.jpg")):
        assert find_photo_set([tmp_path / name]).directions[tmp_path / photo].tolist() == pytest.approx([0, 0.6, 0.8])
