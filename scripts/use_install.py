"""Uses the installed svbrdf as a newcomer would, in the current folder: see check_install.sh."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageCms

import svbrdf

COMMAND = Path(sys.executable).with_name("svbrdf")


def run(line: str) -> None:
    print(f"$ svbrdf {line}", flush=True)
    subprocess.run([COMMAND, *line.split()], check=True, timeout=900)


def film(material: str, video: Path) -> None:
    """A phone with its torch on circles above the material. The title is not UTF-8, as from old programs."""
    with av.open(video, "w") as container:
        container.metadata["title"] = "bad??"
        stream = container.add_stream("libx264", 10, {"crf": "10"})
        stream.codec_context.height = stream.codec_context.width = 256
        for turn in np.linspace(0, 2 * np.pi, 16):
            x, y = 0.5 * np.sin(turn), 0.5 * (1 - np.cos(turn))
            svbrdf.render_material(material, "frame.png", light=(x, y, 2.75), camera=(x, y, 2.75), overwrite=True)
            shift = np.array([[1, 0, -24 * x], [0, 1, 24 * y]])
            seen = cv2.warpAffine(np.array(Image.open("frame.png")), shift, (256, 256))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(seen.astype(np.uint8), "rgb24")))
        container.mux(stream.encode())
    video.write_bytes(video.read_bytes().replace(b"bad??", b"bad\xff\xfe"))


def open_app() -> None:
    print("$ svbrdf app", flush=True)
    command = [str(COMMAND), "app", "photo.jpg", "--port", "0", "--no-browser", "--shelf", "shelf"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert app.stdout is not None
            address, direct = (
                app.stdout.readline().strip(),
                urllib.request.build_opener(urllib.request.ProxyHandler({})),
            )
            assert b"<html" in direct.open(address, timeout=60).read()
            assert len(json.load(direct.open(f"{address}shelf", timeout=60))["items"]) == 1
        finally:
            app.kill()


def main() -> None:
    assert Path(svbrdf.__file__).is_relative_to(sys.prefix), f"{svbrdf.__file__} is not the installed package"
    run("train --config smoke --steps 2 --out run")
    run("test --model run --data procedural:2 --out report --figure procedural-000")
    assert len(json.loads(Path("report/metrics.json").read_text())["photos"]["1"]["materials"]) == 2

    grain = cv2.GaussianBlur(np.random.default_rng(0).uniform(-200, 450, (256, 256, 3)), (0, 0), 1.5)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(grain.clip(0, 255).astype(np.uint8)).save("photo.jpg", icc_profile=profile)
    run("predict photo.jpg --out maps --export gltf")
    assert svbrdf.read_material("maps/photo").size == (256, 256)

    film("maps/photo", Path("sweep.mkv"))
    run("scan sweep.mkv --out scans --size 96")
    assert max(svbrdf.read_material("scans/sweep").size) == 96
    open_app()
    print("The install works.")


if __name__ == "__main__":
    main()
