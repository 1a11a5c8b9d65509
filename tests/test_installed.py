"""The built wheel and the example plugin, as pip installs them away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import write_field

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "resources/example_plugin"
OFFLINE = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "os.fork"):
        print("used", event, file=sys.stderr)
        raise OSError(event)

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("installed") / "卵巢 é"
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT, EXAMPLE], check=True)
    return site


def python(site, code, *arguments):
    """With the libraries, but `-S` leaves out the link to the checkout. It can neither fork nor reach a network."""
    paths = {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    command = [sys.executable, "-S", "-c", OFFLINE + code, *arguments]
    done = subprocess.run(command, cwd=site.parent, env=os.environ | paths, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "used " not in done.stderr, done.stderr
    return done.stdout


def call(site, *arguments):
    lines = python(site, "from cystviewer.cli.main import main; main()", *arguments, "--json")
    return [json.loads(line) for line in lines.splitlines()]


def test_the_wheel_has_every_file_of_the_packages(site):
    for package in (ROOT / "cystviewer", *ROOT.glob("plugins/cystviewer_*")):
        files = (one for one in package.rglob("*") if one.is_file() and "__pycache__" not in one.parts)
        assert not [one for one in files if not (site / one.relative_to(package.parent)).exists()]


def test_the_example_plugin_is_short_runs_and_keeps_the_contract(site, tmp_path):
    assert sum(len((EXAMPLE / name).read_bytes().splitlines()) for name in ("dark_spots.py", "pyproject.toml")) < 40
    (line,) = call(site, "run", "dark-spots", write_field(tmp_path / "a.png", [(20, 30, 0.9)]), "--set", "smallest=9")
    assert line["boxes"] == [{"x0": 20, "y0": 30, "x1": 40, "y1": 50, "frame": 0, "label": "spot", "score": 1}]
    python(site, "from cystviewer.testing import check_model; check_model('dark-spots')")


def test_the_demo_runs_from_the_wheel_less_one_plugin(site, tmp_path):
    shutil.rmtree((less := shutil.copytree(site, tmp_path / site.name)) / "cystviewer_ovarian")
    assert [one["name"] for one in call(less, "models") if "error" in one] == ["gtf", "ovarian"]
    (line,) = call(less, "demo", "démo")
    assert line["model"] == "pinworm" and line["recall"] >= 0.8
