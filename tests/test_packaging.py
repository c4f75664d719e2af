"""Installed outside the checkout, from a wheel and from a git URL, lactea runs its main job."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_fits_a_model(origin, tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    pip, lactea = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/lactea"
    if origin == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
        run(pip, "install", "--no-compile", *tmp_path.glob("dist/*.whl"))
    else:
        run(pip, "install", "--no-compile", f"git+{ROOT.as_uri()}")

    fit = json.loads(run(lactea, "fit", "mcmillan2011", "--json", "--out", "fit"))
    assert fit["parameters"]["sun.radius"]["mean"] == pytest.approx(8.29, abs=0.16)  # the paper's Table 2
    assert "<img" in (tmp_path / "fit/report.html").read_text("utf-8")
    assert "@" in (tmp_path / "fit/references.bib").read_text("utf-8")
