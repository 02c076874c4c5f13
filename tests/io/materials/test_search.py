import csv
import json
import random
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image

from svbrdf.color import linear_to_srgb
from svbrdf.errors import UserError
from svbrdf.export import FORMATS
from svbrdf.export.targets import write_export
from svbrdf.io import files as file_module
from svbrdf.io.images import encode_image, to_pixels, write_image
from svbrdf.io.materials import find_material, find_materials, material_files, read_material, write_material
from svbrdf.io.materials.search import EXPORT_FOLDERS
from svbrdf.io.photos import find_photos
from svbrdf.material import Material, normal_from_tilt
from svbrdf.render import surface_points

X, Y, _ = surface_points((32, 32))[:, None]
HEIGHT = 0.5 + 0.1 * torch.sin(4 * X) * torch.sin(3 * Y)
NORMAL = normal_from_tilt(-0.1 * torch.cat([4 * (4 * X).cos() * (3 * Y).sin(), 3 * (4 * X).sin() * (3 * Y).cos()]))
COLOR = torch.cat([0.5 + 0.3 * X, 0.3 + 0.2 * Y, 0.1 + 0 * X])
ROUGHNESS, METALNESS = 0.3 + 0.2 * Y, (X > 0).float()
METAL = Material.from_metalness(NORMAL, COLOR, ROUGHNESS, METALNESS)
DIELECTRIC = Material.from_metalness(NORMAL, COLOR, ROUGHNESS, 0 * METALNESS)
IMAGES = {
    "color": linear_to_srgb(COLOR),
    "diffuse": linear_to_srgb(METAL.diffuse),
    "specular": linear_to_srgb(METAL.specular),
    "gl": (NORMAL + 1) / 2,
    "dx": (NORMAL * torch.tensor([1, -1, 1])[:, None, None] + 1) / 2,
    "rough": ROUGHNESS,
    "gloss": 1 - ROUGHNESS,
    "metal": METALNESS,
    "orm": torch.cat([1 + 0 * X, ROUGHNESS, METALNESS]),
    "mask": torch.cat([METALNESS, 1 + 0 * X, 0 * X, 1 - ROUGHNESS]),
    "rma": torch.cat([ROUGHNESS, METALNESS, 1 + 0 * X]),
    "mra": torch.cat([METALNESS, ROUGHNESS, 1 + 0 * X]),
    "ord": torch.cat([1 + 0 * X, ROUGHNESS, HEIGHT]),
    "specgloss": torch.cat([linear_to_srgb(METAL.specular), 1 - ROUGHNESS]),
    "f0": linear_to_srgb(DIELECTRIC.specular),
    "level": 0.5 + 0 * X,
    "height": HEIGHT,
    "other": torch.full((3, 32, 32), 0.9),
}
MATSYNTH = "basecolor=color diffuse=other normal=gl roughness=rough metallic=metal specular=other height=height"


def write_set(folder, files="Color=color Normal=gl Roughness=rough", pattern="Tiles_{}.png"):
    """`files` pairs each tag with the entry of IMAGES that its file holds."""
    for tag, content in (pair.split("=") for pair in files.split()):
        write_image(folder / pattern.format(tag), IMAGES[content], 16)
    return folder


def assert_same(material, expected, tolerance=1e-4):
    torch.testing.assert_close(material.maps, expected.maps, atol=tolerance, rtol=0)


def names(path):
    return [source.name for source in find_materials([path]).sources]


def test_our_folder_reads_back(tmp_path, make_material):
    material, height = make_material((20, 30)), torch.linspace(-0.02, 0.03, 600).reshape(1, 20, 30)
    write_material(tmp_path / "m", material, height=height, source={"photo": tmp_path})
    assert sorted((tmp_path / "m").iterdir()) == sorted(
        {*material_files(tmp_path / "m")} - {tmp_path / "m/opacity.png"}
    )
    assert json.loads((tmp_path / "m/material.json").read_text())["source"] == {"photo": str(tmp_path)}
    write_image(tmp_path / "m/preview.png", torch.zeros(3, 8, 40))

    assert not find_materials([tmp_path]).problems
    source = find_material(str(tmp_path))
    stored = source.read(normal_convention="dx")
    assert (source.name, source.photo_count, stored.photos) == ("m", 0, None)
    assert_same(stored.material, material, 4e-3)
    torch.testing.assert_close(stored.material.normal, material.normal, atol=5e-5, rtol=0)
    torch.testing.assert_close(stored.height * stored.notes.height_range - 0.02, height, atol=1e-6, rtol=0)

    write_material(tmp_path / "m", material)
    assert find_material(tmp_path / "m/material.json").read().height is None


def test_our_folder_is_y_up_whatever_its_curl_and_its_extras(tmp_path):
    flipped = Material(2 * IMAGES["dx"] - 1, *METAL.maps[1:])
    write_material(tmp_path, flipped)
    (tmp_path / "material.json").write_text('{"version": 1, "edits": {"relief": 2}, "anything": null}')
    write_set(tmp_path, "occlusion=other sheen=other metallic=other basecolor=other normal_dx=other", "{}.png")
    assert not find_materials(tmp_path).problems
    assert_same(read_material(tmp_path), flipped, 4e-3)


@pytest.mark.parametrize("document", [None, '{"name": "Crate"}', '{"version": "2.0"}', "[]"])
@pytest.mark.parametrize("colors", ["diffuse=diffuse specular=specular", "albedo=color metallic=metal"])
def test_plain_names_from_another_program_may_have_y_down(tmp_path, caplog, colors, document):
    write_set(tmp_path, f"{colors} normal=dx roughness=rough", "{}.png")
    if document:
        (tmp_path / "material.json").write_text(document)
    assert_same(read_material(tmp_path, normal_convention="dx"), METAL)
    assert read_material(tmp_path, normal_convention="gl").normal[1].allclose(-NORMAL[1], atol=1e-4)
    assert not caplog.text
    assert_same(read_material(tmp_path), METAL)
    assert ("normal.png is read with +Y down" in caplog.text) == ("specular" in colors)


def test_exports_inside_our_folder_are_neither_materials_nor_photos(tmp_path):
    write_material(folder := tmp_path / "wall", METAL)
    for format in FORMATS:
        write_export(METAL, format, folder / format, name="wall")
    assert set(FORMATS) <= set(EXPORT_FOLDERS) and names(tmp_path) == ["wall"]
    assert names(shutil.make_archive(tmp_path / ".packed", "zip", tmp_path, "wall")) == ["wall"]
    assert_same(read_material(folder / "blender"), METAL, 0.01)

    write_export(DIELECTRIC, "unreal", folder, name="other")
    assert_same(read_material(folder), METAL, 4e-3)
    write_image(photo := folder / "blender/IMG_1.jpg", COLOR)
    assert find_photos(tmp_path) == [photo]


def test_our_export_is_y_up_whatever_its_curl_unless_the_user_says_otherwise(tmp_path):
    flipped = Material(2 * IMAGES["dx"] - 1, *METAL.maps[1:])
    write_export(flipped, "blender", tmp_path, name="wall")
    assert_same(read_material(tmp_path), flipped, 0.01)
    assert_same(read_material(tmp_path, normal_convention="dx"), METAL, 0.01)


def test_the_deepest_record_of_the_first_version_opens(tmp_path):
    source = {"command": "predict", "photos": [{"file": "a.jpg"}]}
    for _ in range(18):
        source = {"command": "edit", "from": source}
    write_material(tmp_path, METAL, source=source)
    assert_same(read_material(tmp_path), METAL, 4e-3)
    assert find_material(tmp_path).read().notes.source == source


def test_our_strip_may_be_called_preview(tmp_path):
    write_export(METAL, "strip", tmp_path, name="preview")
    assert_same(read_material(tmp_path), METAL)


def test_a_material_with_nan_replaces_nothing(tmp_path):
    write_material(tmp_path, METAL)
    with pytest.raises(UserError, match="specular map has NaN"):
        write_material(tmp_path, Material(*DIELECTRIC.maps[:3], METAL.specular * torch.nan))
    assert_same(read_material(tmp_path), METAL, 4e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("material.json", '{"version": 2}', "format version 2.*upgrade"),
        ("material.json", '{"height_range": "tall"}', "'height_range' must be"),
        ("material.json", "{", "not valid JSON"),
        ("normal.png", "", r"normal\.png is empty"),
        ("diffuse.png", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("specular.png", None, "no specular map"),
    ],
)
def test_faults_in_our_folder(tmp_path, name, content, cause):
    write_material(tmp_path, METAL)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=cause):
        read_material(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "files", "expected"),
    [
        (
            "Metal006_1K-PNG_{}.png",
            "Color=color NormalDX=dx Roughness=rough Metalness=metal Opacity=other",
            METAL,
        ),
        ("Metal006_{}.png", "Color=color Normal=dx Roughness=rough", DIELECTRIC),
        ("Metal06_{}.PNG", "col=color nrm=dx rgh=rough met=metal disp=height AO=other", METAL),
        ("rough_metal_{}_4k.png", "diff=color nor_gl=gl nor_dx=other arm=orm spec=other", METAL),
        ("rough_wood_{}_1k.png", "diff=color nor_dx=dx rough=rough spec=other", DIELECTRIC),
        ("Bark_01_2K_{}.tif", "Base_Color=color Normal=dx Roughness=rough Metallic=metal", METAL),
        ("Rusty_Metallic_{}.png", "BaseColor=color Normal_OpenGL=gl Roughness=rough", DIELECTRIC),
        ("T_Gate_{}.png", "Albedo=color Normal_DirectX=dx OcclusionRoughnessMetallic=orm", METAL),
        ("gate {}.png", "basecolor=color normal=gl metallicRoughness=orm", METAL),
        ("gate-{}.png", "albedo=color normal-ogl=gl MaskMap=mask", METAL),
        ("Wall{}.png", "Diffuse=diffuse Specular=specular NormalMap=gl Glossiness=gloss", METAL),
        ("Wall_{}_3K_METALNESS.png", "COL_VAR1=color NRM16=gl ROUGHNESS=rough METALNESS=metal", METAL),
        ("{}_metal.png", "color=color normal=gl smoothness=gloss", DIELECTRIC),
        ("pavé & côte; 石_{}.png", "diffuse=color norm=gl rough=rough", DIELECTRIC),
        ("{}.png", MATSYNTH, METAL),
        ("MetalGold001_{}_1K_SPECULAR.png", "COL=diffuse REFL=specular GLOSS=gloss NRM=gl", METAL),
        ("wall_{}.png", "diff=diffuse spec=specular gloss=gloss norm=gl", METAL),
        ("Wall_{}.png", "Albedo=diffuse Specular=specular Roughness=rough Normal=gl", METAL),
        ("Wall {}.png", "AlbedoTransparency=diffuse SpecularSmoothness=specgloss Normal=gl", METAL),
        ("crate_{}.png", "d=color n=gl r=rough m=metal ao=other", METAL),
        ("crate-{}.png", "d=diffuse n=dx s=specular g=gloss", METAL),
        ("T_Crate_{}.png", "BC=color N=dx ORM=orm M=other D=height", METAL),
        ("Wall_DX_{}.png", "Color=color Normal=gl Roughness=rough", DIELECTRIC),
        ("T_Hull_{}.1011.png", "BC=color N=dx ORM=orm", METAL),
        ("T_vd3mbgk_2K_{}.png", "B=color N=dx ORDp=ord", DIELECTRIC),
        ("Crate_{}.png", "BaseColor=color Normal=gl RMA=rma", METAL),
        ("Crate_{}_4K.png", "BaseColor=color Normal=gl RMAO=rma", METAL),
        ("Crate{}.png", "Albedo=color Normal=gl MRAO=mra", METAL),
        ("abc_2K_{}.png", "Albedo=color Normal_LOD1=other Normal_LOD0=gl Roughness=rough Specular=f0", DIELECTRIC),
        ("ab_8K_{}.png", "Albedo=color Normal=gl NormalBump=other Gloss=gloss Metalness=metal Specular=f0", METAL),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" in value else "",
)
def test_naming_schemes(tmp_path, pattern, files, expected):
    found = find_materials([write_set(tmp_path, files, pattern)])
    assert (len(found.sources), found.problems) == (1, [])
    assert_same(found.sources[0].read().material, expected)


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ("Color=color Normal=gl Roughness=rough Specular=level", "Tiles_Specular.png looks like a specular level"),
        ("D=color A=other N=gl R=rough", "Tiles_A.png is skipped"),
    ],
)
def test_a_name_with_two_meanings_is_warned_of(tmp_path, caplog, files, warning):
    assert_same(read_material(write_set(tmp_path, files)), DIELECTRIC)
    assert warning in caplog.text


@pytest.mark.parametrize(("tag", "advice"), [("MR", "_ORM"), ("Mask", "_MaskMap"), ("S", "_Gloss")])
def test_a_name_that_does_not_tell_the_roughness_is_refused_with_advice(tmp_path, tag, advice):
    with pytest.raises(UserError, match=rf"no roughness map.*\. .*Tiles_{tag}\.png.*{advice}"):
        read_material(write_set(tmp_path, f"Color=color Normal=gl {tag}=orm"))


@pytest.mark.parametrize(
    ("pattern", "packed", "order"),
    [
        ("crate_{}.png", "surface=orm", "ORM"),
        ("Metal006_{}_2K.png", "PackedData=mra", "mr"),
        ("crate_{}.1002.png", "surface=rma", "RMAX"),
        ("{}.png", "Mask=mask", "MOXS"),
        ("crate_{}.png", "MR=orm", "XRM"),
    ],
)
def test_a_packed_map_of_unknown_order_is_named_and_read_in_the_order_given(tmp_path, pattern, packed, order):
    write_set(tmp_path, f"color=color normal=gl preview=other {packed}", pattern)
    file = pattern.format(packed.partition("=")[0])
    with pytest.raises(UserError, match=rf"The name of {file} does not tell.*--channel-order"):
        read_material(tmp_path)
    for path in (tmp_path, tmp_path / file, f"{tmp_path}#{tmp_path.name}"):
        assert_same(read_material(path, channel_order=order), METAL)


def test_a_channel_order_overrules_no_name_and_picks_among_no_files(tmp_path):
    write_set(tmp_path, "color=color normal=gl orm=orm surface=other", "barrel_{}.png")
    write_set(tmp_path, "color=color normal=gl surface=rma", "crate_{}.png")
    write_set(tmp_path, "color=color normal=gl surface=rma detail=other", "crate_big_{}.png")
    found = find_materials(tmp_path, channel_order="RMA")
    assert [source.name for source in found.sources] == ["barrel", "crate"]
    for source in found.sources:
        assert_same(source.read().material, METAL)
    assert "crate_big_detail.png or crate_big_surface.png" in found.problems[0]


@pytest.mark.parametrize("order", ["", "RGB", "OM", "RRM", "RS", "ORMHX", "O,R,M"])
def test_a_bad_channel_order_is_refused(tmp_path, order):
    with pytest.raises(UserError, match=r"--channel-order .*such as ORM"):
        find_materials(tmp_path, channel_order=order)


@pytest.mark.parametrize(
    "command",
    [
        "inspect",
        "render --out o.png",
        "view --out o.html",
        "export --format usd --out o",
        "test --out o --data",
        "train --config smoke --steps 1 --out o --data",
    ],
)
def test_commands_take_the_channel_order(tmp_path, monkeypatch, cli, command):
    monkeypatch.chdir(tmp_path)
    crate = write_set(tmp_path / "crate", "color=color normal=gl surface=orm")
    assert cli(*command.split(), crate).exit_code == 1
    assert cli(*command.split(), crate, "--channel-order", "ORM").exit_code == 0


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("Hull_{}.1001 Hull_{}.1012 Deck_{}.1001", "Deck_1001 Hull_1001 Hull_1012"),
        ("Hull_{}_1001 Hull_{}_1002 Deck_{}_2K_final", "Deck Hull_1001 Hull_1002"),
        ("Hull.1001_{} Hull.1002_{} {}.1003", "1003 Hull.1001 Hull.1002"),
        ("wood_{}_red wood_{}_blue wood_{}", "wood wood_blue wood_red"),
        ("C+_{} C#_{} 🙂_{} 😀_{}", "C# C+ 😀 🙂"),
    ],
)
@pytest.mark.parametrize("files", ["BaseColor=color Normal=gl Roughness=rough", "col=color nor_dx=dx orm=orm"])
def test_what_tells_sets_apart_stays_in_their_names(tmp_path, patterns, expected, files):
    for pattern in patterns.split():
        write_set(tmp_path, files, f"{pattern}.png")
    assert names(tmp_path) == expected.split()


@pytest.mark.parametrize("compression", [None, "DXT1", "BC3", "BC5", "DXT5nm"])
def test_dds(tmp_path, compression):
    color, normal, roughness = (
        Image.fromarray(to_pixels(IMAGES[name], 8).squeeze()) for name in ("color", "gl", "rough")
    )
    if compression == "DXT5nm":
        x, y, _ = normal.split()
        normal, compression = Image.merge("RGBA", [Image.new("L", x.size, 255), y, y, x]), "DXT5"
    color.save(tmp_path / "a_Color.dds", pixel_format=compression and "DXT1")
    normal.save(tmp_path / "a_Normal.DDS", pixel_format=compression)
    roughness.save(tmp_path / "a_Roughness.dds")
    for read, expected in zip(read_material(tmp_path).maps, DIELECTRIC.maps, strict=True):
        assert (read - expected).abs().mean() < (0.04 if compression else 0.003)


def test_the_user_overrules_the_curl_but_not_a_name(tmp_path):
    bare = write_set(tmp_path / "bare")
    named = write_set(tmp_path / "named", "Color=color NormalGL=gl Roughness=rough")
    assert read_material(bare, normal_convention="dx").normal[1].allclose(-NORMAL[1], atol=1e-4)
    assert_same(read_material(named, normal_convention="dx"), DIELECTRIC)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("Tiles_Normal.png", (0.7 * NORMAL + 1) / 2),
        ("Tiles_Normal.png", IMAGES["gl"] * torch.tensor([1, 1, 0])[:, None, None]),
        ("Tiles_Normal.exr", IMAGES["gl"]),
        ("Tiles_Normal.exr", NORMAL),
    ],
    ids=["short", "no blue", "float", "signed float"],
)
def test_other_ways_to_store_normals(tmp_path, name, image):
    if name.endswith("exr"):
        pytest.importorskip("OpenEXR")
    write_image(write_set(tmp_path, "Color=color Roughness=rough") / name, image, 16)
    assert_same(read_material(tmp_path), DIELECTRIC)


def test_maps_of_other_sizes_and_grey_colour(tmp_path):
    write_set(tmp_path, "Normal=gl")
    write_image(tmp_path / "Tiles_Color.png", linear_to_srgb(torch.full((1, 8, 8), 0.2)), 16)
    write_image(tmp_path / "Tiles_Roughness.png", torch.full((3, 1, 1), 0.7), 16)
    assert_same(read_material(tmp_path), Material(NORMAL, *Material.uniform((32, 32), 0.2, 0.7).maps[1:]))


def test_the_highest_resolution_is_taken(tmp_path):
    write_set(tmp_path, "diff=other nor_gl=other rough=other", "a_{}_1k.png")
    write_set(tmp_path, "diff=color nor_gl=gl rough=rough", "a_{}_2k.png")
    assert_same(read_material(tmp_path), DIELECTRIC)


def test_a_bad_height_map_costs_only_the_height(tmp_path, caplog):
    (write_set(tmp_path) / "Tiles_Height.png").touch()
    assert find_material(tmp_path).read().height is None
    assert "Tiles_Height.png is empty" in caplog.text


def test_several_sets_in_one_folder(tmp_path):
    write_set(tmp_path, pattern="Wood10_{}.png")
    write_set(tmp_path, "Color=color Normal=gl Roughness=rough Metalness=metal", "Metal2_{}.png")
    write_set(tmp_path, pattern="Wood9_{}.png")
    write_set(tmp_path, "Color=color Normal=gl", "Half_{}.png")
    write_set(tmp_path, "Metal2=other Wood9_PREVIEW=other ._Wood9_Color=other", "{}.png")
    found = find_materials([tmp_path])
    assert [source.name for source in found.sources] == ["Metal2", "Wood9", "Wood10"]
    assert len(found.problems) == 1 and "no roughness map to go with Half_Color.png" in found.problems[0]
    assert len(found.skipped) == 2

    with pytest.raises(UserError, match="3 materials: Metal2, Wood9, Wood10"):
        find_material(tmp_path)
    assert_same(read_material(f"{tmp_path}#Metal2"), METAL)
    assert_same(read_material(tmp_path / "Wood9_Normal.png"), DIELECTRIC)
    with pytest.raises(UserError, match="no material named 'Stone'"):
        find_material(f"{tmp_path}#Stone")


def test_names_are_unique_and_each_material_is_found_once(tmp_path):
    for folder in ("train/Metal/plate", "test/Metal/Plate", "brick/textures", ".cache/old"):
        write_set(tmp_path / folder)
    found = find_materials([tmp_path, tmp_path / "train"])
    assert [source.name for source in found.sources] == ["Plate", "plate-2", "Tiles"]


def test_nothing_there(tmp_path):
    with pytest.raises(UserError, match="gone does not exist"):
        find_materials([tmp_path / "gone"])
    with pytest.raises(UserError, match="holds no material"):
        find_material(tmp_path)


def test_a_zip_as_downloaded(tmp_path):
    maps = write_set(tmp_path / "maps", "diff=color nor_gl=gl arm=orm disp=height", "gate_{}_1k.png")
    with zipfile.ZipFile(path := tmp_path / "gate_1k.blend.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in maps.iterdir():
            archive.write(file, f"textures/{file.name}")
            archive.writestr(f"__MACOSX/textures/._{file.name}", "resource fork")
        archive.writestr("gate_1k.blend", "scene")
    shutil.rmtree(maps)

    source = find_material(tmp_path)
    assert (source.name, source.files) == ("gate_1k.blend", (path,))
    with ThreadPoolExecutor(4) as pool:
        for stored in pool.map(lambda _: source.read(), range(8)):
            assert_same(stored.material, METAL)
            assert stored.height.allclose(HEIGHT, atol=1e-4) and stored.notes.height_range is None

    shutil.unpack_archive(path, path.with_suffix(""))
    assert len(names(tmp_path)) == 1
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UserError, match="damaged zip"):
        find_material(path)


def zipped(tmp_path, compression=zipfile.ZIP_DEFLATED, folder=""):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", compression) as archive:
        for tag, content in (("Color", "color"), ("Normal", "gl"), ("Roughness", "rough")):
            archive.writestr(f"{folder}a_{tag}.png", encode_image(IMAGES[content][:, :4, :4]))
    return path


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_zip_reads_right_or_gives_one_message(tmp_path, compression):
    content, generator = zipped(tmp_path, compression).read_bytes(), random.Random(0)
    expected, refused = read_material(tmp_path), 0
    for index in range(60):
        damaged = bytearray(content)
        damaged[generator.randrange(len(content))] = generator.choice([0, 1, 127, 255])
        (path := tmp_path / f"{index}.zip").write_bytes(damaged)
        try:
            assert_same(read_material(path), expected)
        except UserError as error:
            refused += path.name in str(error)
    assert refused > 25


def test_a_huge_zip_member_is_refused_before_it_is_unpacked(tmp_path):
    content = bytearray(zipped(tmp_path).read_bytes())
    size = content.index(b"PK\1\2") + 24
    content[size : size + 4] = (3 << 30).to_bytes(4, "little")
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(UserError, match=r"a_Color\.png in .*a\.zip unpacks to 3\.0 GiB, above the limit"):
        read_material(tmp_path)


@pytest.mark.parametrize("folder", ["Wood\\", "./Wood/"])
def test_a_zip_is_listed_once_however_it_spells_its_folders(tmp_path, folder):
    path, before = zipped(tmp_path, folder=folder), file_module._open_archive.cache_info().misses
    assert names(path) == ["Wood"] and read_material(path).size == (4, 4)
    assert file_module._open_archive.cache_info().misses == before + 1


def test_link_loops_and_names_that_are_not_utf8(tmp_path):
    write_set(tmp_path / "caf\udce9", pattern="\udcff_{}.png")
    (tmp_path / "caf\udce9/back").symlink_to(tmp_path)
    looped = write_set(tmp_path / "looped", "Color=color Normal=gl") / "Tiles_Roughness.png"
    for link in (looped, tmp_path / "self", tmp_path / "self.zip"):
        link.symlink_to(link)
    found = find_materials(tmp_path)
    assert [source.name for source in found.sources] == ["caf_", "looped"]
    assert len(found.problems) == 1 and "self.zip" in found.problems[0]
    assert_same(found.sources[0].read().material, DIELECTRIC)
    with pytest.raises(UserError, match=r"cannot read .*Tiles_Roughness\.png"):
        found.sources[1].read()


def test_matsynth_parquet(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    cells = {
        column: {"bytes": encode_image(IMAGES[content], bits=16), "path": None}
        for column, content in (pair.split("=") for pair in MATSYNTH.split())
    }
    plain = {"metallic": {"bytes": encode_image(0 * METALNESS), "path": None}, "height": None}
    rows = [cells | {"name": "a/b"}, cells | plain | {"name": "c"}, cells | {"name": "d", "normal": None}]
    parquet.write_table(arrow.Table.from_pylist(rows), path := tmp_path / "train-0.parquet", row_group_size=2)

    first, second, third = find_materials([tmp_path]).sources
    assert (first.name, first.files, first.key, second.key) == ("a_b", (path,), "0", "1")
    assert_same(first.read(normal_convention="dx").material, METAL)
    assert_same(second.read().material, DIELECTRIC)
    with pytest.raises(UserError, match="row 3, has no normal"):
        third.read()

    path.write_bytes(path.read_bytes()[:-50])
    assert "damaged or cut parquet" in find_materials([path]).problems[0]
    parquet.write_table(arrow.table({"text": ["hello"]}), path)
    assert "has no base colour" in find_materials([path]).problems[0]


def test_real_downloads_read_as_expected(shared):
    pytest.importorskip("OpenEXR")
    found = find_materials([shared / "data/downloads"])
    with (shared / "data/downloads/expected.csv").open() as file:
        expected = {row["asset"]: row for row in csv.DictReader(file)}
    assert not found.problems and {source.name for source in found.sources} == set(expected)
    for source in found.sources:
        stored, row = source.read(), expected[source.name]
        for name in ("diffuse", "roughness", "specular"):
            mean = getattr(stored.material, name).mean().item()
            assert mean == pytest.approx(float(row[f"mean_{name}"]), abs=2e-3), source.name
        named = stored.convention_reason == "its name"
        assert ("named" if named else stored.normal_convention) == row["normal_convention"]
