"""A scheduler and two worker processes on loopback."""

import json
import os
import shutil
import sys
import time

import looks
import pytest
from distributed import Client, LocalCluster
from support import opened

from cystviewer import load_model
from cystviewer.cli.main import main
from cystviewer.models import Context, cluster
from cystviewer.models.cluster import on_cluster
from cystviewer.study.suggestions import latest_run
from cystviewer.workflows.exporting import export
from cystviewer.workflows.scan import scan

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.path.dirname(looks.__file__), os.pathsep)  # noqa: PTH120
        with LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **LOOPBACK
        ) as local:
            yield local.scheduler_address


def lines(capsys, *arguments, status=0):
    with pytest.raises(SystemExit, match=str(status)):
        main([*map(str, arguments), "--json"])
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_run_equals_the_local_one_and_skips_what_is_done(address, tmp_path, capsys):
    looks.write(study := tmp_path / "study", "heavy dust", 2, 3)
    (study / "broken.png").write_bytes((study / "slide 0/field 0.png").read_bytes()[:5000])
    here = lines(capsys, "run", "pinworm", study, "--annotations", tmp_path / "here", status=1)
    assert lines(capsys, "run", "pinworm", study, "--scheduler", address, status=1) == here and "error" in here[0]
    times = [latest_run(one, "pinworm") for one in opened(study).study.entries.values()]
    assert lines(capsys, "run", "pinworm", study, "--scheduler", address, status=1) == here
    assert [latest_run(one, "pinworm") for one in opened(study).study.entries.values()] == times
    with Client(address) as client:
        assert max(client.run(lambda: cluster._on_this_worker.cache_info().misses).values()) == 1
    for name, more in (("a.csv", []), ("b.csv", ["--scheduler", address])):
        lines(capsys, "run", "pinworm", study, "--out", tmp_path / name, *more, status=1)
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_comparison_gives_the_local_ranking(address, tmp_path, capsys):
    truth = looks.write(tmp_path / "study", "heavy dust", 5, 1)
    (review := opened(tmp_path / "study")).bring_in({review.study.entries[key]: one for key, one in truth.items()})
    export(review, "crops", tmp_path / "crops")
    call = [
        "compare",
        "pinworm",
        tmp_path / "crops",
        "--set",
        "methods=mobilenet",
        "--set",
        "epochs=0.1",
        "--set",
        "pretrained=no",
    ]
    here, there = (
        lines(capsys, *call, "--out", tmp_path / str(len(one)), *one)[0] for one in ([], ["--scheduler", address])
    )
    assert there["ranking"][0] == pytest.approx(here["ranking"][0], abs=0.06)


def test_killing_a_worker_half_way_changes_nothing(address, tmp_path):
    looks.write(tmp_path / "here", "egg-like artefact", 4, 6)
    shutil.copytree(tmp_path / "here", tmp_path / "there")

    def boxes(folder, context, meanwhile=lambda at: None):
        review, found = opened(folder), []
        for one in scan(review, list(review.study.entries.values()), load_model("pinworm"), {}, context):
            found.append([(*box.corners, box.score) for box in one.result.boxes])
            meanwhile(len(found))
        return [value for one in found for box in one for value in box]

    with Client(address) as client, on_cluster(address, Context()) as context:
        workers = client.run(os.getpid)
        there = boxes(tmp_path / "there", context, lambda at: at == 8 and os.kill(min(workers.values()), 9))
        assert there == pytest.approx(boxes(tmp_path / "here", Context()), abs=0.11)
        time.sleep(0.2)
        assert len(set(workers) & set(client.nthreads())) == 1


def test_a_scheduler_that_is_not_there_is_a_plain_error(tmp_path, capsys):
    looks.write(tmp_path, "heavy dust", 1, 1)
    with pytest.raises(SystemExit, match="1"):
        main(["run", "pinworm", str(tmp_path), "--scheduler", str(tmp_path / "scheduler.json")])
    assert "no Dask scheduler answers" in capsys.readouterr().err


def test_the_workers_are_not_counted_for_each_item(address, monkeypatch):
    asked, nthreads = [], Client.nthreads
    monkeypatch.setattr(Client, "nthreads", lambda client: asked.append(1) or nthreads(client))
    with on_cluster(address, Context()) as context:
        assert list(context.each(lambda item, _: -item, range(40))) == list(range(0, -40, -1))
    assert len(asked) < 20


def test_without_dask_the_message_says_what_to_install(folder, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SystemExit, match="2"):
        main(["run", "spots", str(folder), "--scheduler", "scheduler.json"])
    assert "pip install distributed" in capsys.readouterr().err
