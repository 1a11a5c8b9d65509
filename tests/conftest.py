import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import SPOTS, install, write_field

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CYSTVIEWER_HOME", str(home))
    return home


@pytest.fixture(scope="session", autouse=True)
def toy_plugins(tmp_path_factory):
    """Installs the models of toy_models.py as a stranger's package would be."""
    models = {name.lower(): f"toy_models:{name}" for name in ("Spots", "Everything", "Faulty")}
    sys.path.append(
        str(install(tmp_path_factory.mktemp("site"), "toy_models", **models, broken="no_such_module:Model"))
    )


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("CYSTVIEWER_DATA")):
        pytest.skip("CYSTVIEWER_DATA does not name the folder of real data")
    return Path(folder)


@pytest.fixture
def folder(tmp_path):
    """A study of two slides, with the dark squares of SPOTS."""
    for name, spots in SPOTS.items():
        write_field(tmp_path / "study" / name, spots)
    return tmp_path / "study"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` runs two processes. Windows would take each other's keys, so all of those stay in one."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group(
                "ui" if item.path.parent.name == "ui" else f"{item.path.parent.name}-{item.path.stem}"
            )
        )
