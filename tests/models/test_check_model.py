import sys
from itertools import count
from typing import ClassVar

import numpy as np
import pytest
from support import install
from toy_models import Spots

from cystviewer import Box, Image, Result, WrongImageError
from cystviewer.models import Card, Model, Settings
from cystviewer.testing import check_model


def broken(make=lambda job: Result(), **members):
    def run(self, job):
        job.context.progress(0.5)
        return make(job)

    return type("Broken", (Model,), {"card": Card(title="", summary=""), "run": run} | members)


def settings(**defaults):
    return type("Own", (Settings,), {"__annotations__": {k: type(v) for k, v in defaults.items()}} | defaults)


class NoDefault(Settings):
    size: int


def refuse(job):
    raise WrongImageError("it wants a leaf")


def swallow(self, job):
    try:
        job.context.progress(0)
    except Exception:  # noqa: BLE001
        print("never mind")
    return Result()


RUNS = count(1)
FAULTS = {
    "needs a `card`": broken(card=None),
    "abstract method.*run": type("Broken", (Model,), {}),
    "subclass of Model": dict,
    "`size` needs a default": broken(settings=NoDefault),
    "subclass of Settings": broken(settings=dict),
    r"write \('egg',\)": broken(labels="egg"),
    "`finds` is 'masks'": broken(finds="masks"),
    "`train`, which is never used": broken(train=print),
    "`improves` is set": broken(improves=True),
    "`context` needs another name": broken(settings=settings(context=1)),
    "`sizes` must be a number": broken(settings=settings(sizes=(1, 2))),
    "`suits` must give": broken(suits=lambda self, image: 5),
    "On an RGB image.*ValueError": broken(lambda job: Result(notes=[str(job.image.read().squeeze(2).size)])),
    "returned list, not a Result": broken(lambda job: []),
    "refuses every image.*leaf": broken(refuse),
    "changes the image's pixels": broken(lambda job: job.image.read().fill(1) or Result()),
    "label 'object'": broken(lambda job: Result([Box(0, 0, 1, 1)]), labels=("egg",)),
    "score must be from 0 to 1": broken(lambda job: Result([Box(0, 0, 1, 1, score=87)])),
    "from the threshold up": broken(lambda job: Result([Box(0, 0, 1, 1, score=0.1)], threshold=0.5)),
    "wrap an array": broken(lambda job: Result(images={"map": np.eye(3)})),
    "cannot be shown or saved": broken(lambda job: Result(findings={"stage": "CE1"})),
    "second run": broken(lambda job: Result([Box(0, 0, 1, 1, score=1 / next(RUNS))])),
    "catches the `Cancelled`": broken(run=swallow),
}


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_named(message):
    with pytest.raises(AssertionError, match=message):
        check_model(FAULTS[message])


def test_a_crash_keeps_the_authors_traceback_and_is_told_once():
    with pytest.raises(AssertionError) as caught:
        check_model(broken(lambda job: 1 / 0))
    assert isinstance(caught.value.__cause__, ZeroDivisionError) and str(caught.value).count("ZeroDivisionError") == 1


def test_a_slow_import_is_named(tmp_path, monkeypatch):
    (tmp_path / "jax.py").touch()
    (tmp_path / "slow_model.py").write_text("import jax, toy_models\nclass Slow(toy_models.Spots): pass", "utf-8")
    monkeypatch.syspath_prepend(install(tmp_path, "slow", slow="slow_model:Slow"))
    with pytest.raises(AssertionError, match="Importing slow_model loads jax"):
        check_model("slow")
    del sys.modules["jax"]


def test_the_authors_own_images_and_settings_are_used():
    class Choosy(Spots):
        seen: ClassVar = set()

        def run(self, job):
            self.seen.add(job.settings.shift)
            return super().run(job) if job.image.name == "leaf" else refuse(job)

    check_model(Choosy, [Image.from_array(np.eye(30, dtype=np.uint8), name="leaf")], shift=2)
    assert Choosy.seen == {2}


@pytest.mark.parametrize("name", ["echino", "gtf", "outline", "ovarian", "pinworm", "radiomics"])
def test_the_built_in_models_keep_the_contract(name):
    check_model(name, **({"method": "classical"} if name == "outline" else {}))
