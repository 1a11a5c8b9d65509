import json

import huggingface_hub
import numpy as np
import pytest
from scans import ball, belly, write_series

from cystviewer import Box, Click, CystViewerError, Image, Segment, load_model, open_image, open_segments
from cystviewer.analysis.agreement import dice
from cystviewer.cli.main import main
from cystviewer.learning import weights
from cystviewer.models import Context
from cystviewer_outline.sam import Sam

VALUES, CYST = belly()
IMAGE = Image.from_array(VALUES, modality="CT", unit="HU")
LOOSE = Box(41, 27, 99, 66, 10)


@pytest.fixture(scope="module")
def model():
    return load_model("outline")


@pytest.fixture(params=["classical", "sam"])
def outlined(request, model):
    def run(image=IMAGE, *segments, **others):
        try:
            return model.run(image, segments, method=request.param, **others).segments[0]
        except CystViewerError as error:
            if "cannot be downloaded" not in str(error):
                raise
            pytest.skip(str(error))

    return run


def on_frame(mask, frame=10):
    return Segment.from_mask("", mask & (np.arange(len(mask)) == frame)[:, None, None])


@pytest.mark.parametrize("prompt", [LOOSE, Click(75, 40, 10)])
def test_a_loose_box_or_one_click_outlines_a_cyst(outlined, prompt):
    assert dice(outlined(prompts=[prompt]), on_frame(CYST)) > 0.94


def test_each_click_is_obeyed(outlined):
    found = outlined(prompts=[LOOSE, Click(101.5, 44.5, 10), Click(51.5, 44.5, 10, inside=False)]).mask[10]
    assert found[44, 101] and found[44, 70] and not found[44, 51]


def test_a_small_lesion_in_a_large_image_is_looked_at_closely(outlined):
    spot = ball((1, 900, 1200), (0, 700, 1000), 11, (1, 1, 1.6))
    image = Image.from_array((np.random.default_rng(0).normal(150, 6, spot.shape) - 70 * spot).astype(np.uint8))
    assert dice(outlined(image, prompts=[Box(991, 687, 1009, 713)]), Segment.from_mask("", spot)) > 0.88


def test_following_stops_at_the_cysts_ends_and_at_its_limit(outlined):
    assert dice(found := outlined(IMAGE, on_frame(CYST)), Segment.from_mask("", CYST)) > 0.9
    assert found.extent[0].start >= 4 and found.extent[0].stop <= 17
    assert outlined(prompts=[LOOSE], slices=1).extent[0] == slice(9, 12)


def test_a_prepared_slice_is_not_encoded_again(model, monkeypatch):
    model.prepare(IMAGE, 9)
    if not isinstance(model.model._sam, Sam):
        pytest.skip("SAM cannot be downloaded")
    monkeypatch.setattr(model.model._sam._network, "get_image_embeddings", None)
    assert model.run(IMAGE, prompts=[Box(41, 27, 99, 66, 9)]).segments


@pytest.mark.parametrize("declined", [True, False])
def test_without_the_download_the_classical_method_does_the_job(monkeypatch, declined):
    asked = []

    def offline(*arguments):
        asked.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(weights, "downloaded", lambda name: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    fresh, context = load_model("outline"), Context(may_download=not declined)
    for _ in range(2):
        result = fresh.run(IMAGE, prompts=[LOOSE], context=context)
        assert dice(result.segments[0], on_frame(CYST)) > 0.94 and "random walker" in result.notes[-1]
    assert len(asked) == (not declined)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "needs a box"),
        ({"box": "1,2,3"}, "four numbers"),
        ({"inside": "900,5"}, "outside"),
        ({"outside": "5,5"}, "before"),
    ],
)
def test_prompts_that_say_nothing_are_refused(model, settings, words):
    with pytest.raises(CystViewerError, match=words):
        model.run(IMAGE, method="classical", **settings)


def test_the_command_line_takes_a_box(tmp_path, capsys):
    sets = [word for one in ("box=41,27,99,66", "frame=10", "slices=99", "method=classical") for word in ("--set", one)]
    with pytest.raises(SystemExit, match="0"):
        main(["run", "outline", str(write_series(tmp_path, VALUES)), "--json", *sets])
    line = json.loads(capsys.readouterr().out)
    assert line["image"] == str(tmp_path) and line["segments"][0]["voxels"] == pytest.approx(CYST.sum(), rel=0.12)


def test_a_real_lung_nodule(data, outlined):
    image = open_image(data / "radiomics/cases/lung1_image.nrrd")
    (truth,) = open_segments(data / "radiomics/cases/lung1_label.nrrd", image)
    largest = max(truth.frames(), key=lambda one: one.crop.sum())
    assert dice(outlined(image, prompts=[largest.box]), largest) > 0.75
