"""The job for a machine without a network, rehearsed on the CPU with the packages that are here."""

import json
import shutil
import subprocess
import sys

import svbrdf
from scripts import pack_gpu_job


def test_it_waits_for_every_part_and_leaves_a_report_and_weights(make_material, tmp_path, monkeypatch):
    downloads, job = tmp_path / "downloads", tmp_path / "job"
    (downloads / "wheels").mkdir(parents=True)
    job.mkdir()
    (downloads / "job.json").write_text(json.dumps({"python": "{}.{}".format(*sys.version_info), "encoder": "null"}))
    svbrdf.write_material(tmp_path / "materials/one", make_material())
    monkeypatch.setattr(pack_gpu_job, "PART_BYTES", 2**22)
    code = {f"code/{name}": pack_gpu_job.CHECKOUT / name for name in ("svbrdf", "configs")}
    first, *_ = pack_gpu_job.write_parts({"downloads": downloads, "materials": tmp_path / "materials", **code}, job)
    script = shutil.copy(pack_gpu_job.CHECKOUT / "scripts/gpu_job.py", job)

    options = ["--device=cpu", "--lamp-minutes=0.01", "--set=train.batch=2", "--set=data.procedural=0"]
    options += [f"--skip={stage}" for stage in ("tests", "training-speed", "prediction-speed", "gpu")]
    first.rename(tmp_path / "late")
    assert subprocess.run([sys.executable, script, *options], cwd=tmp_path).returncode == 3
    for part in job.glob("part-*"):
        part.unlink()
    (tmp_path / "late").rename(first)
    assert subprocess.run([sys.executable, script, *options], cwd=tmp_path).returncode == 0
    assert "## lamps: passed" in (tmp_path / "gpu-results/report.md").read_text(encoding="utf-8")
    assert svbrdf.Predictor.load(tmp_path / "gpu-results/lamps.safetensors").scene == "lamps"
