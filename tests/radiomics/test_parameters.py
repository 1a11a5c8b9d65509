import json

import pytest

from cystviewer.core import UsageError
from cystviewer_radiomics.parameters import PRESETS, Parameters

FILE = """
setting:
  binWidth: 1e1
  interpolator: 2
  resampledPixelSpacing:
  weightingNorm:
imageType:
  Original:
  LoG: {sigma: [1, 2.0], binCount: 16}
featureClass:
  glcm: [Idm, Contrast]
  shape:
voxelSetting: {kernelRadius: 2, initValue: nan}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_with_its_overrides_and_lists(tmp_path, encoding):
    (path := tmp_path / "p.yaml").write_text(FILE, encoding)
    found = Parameters.load(path)
    assert (found.options("LoG").binCount, found.options("Original").binCount) == (16, None)
    assert (found.options("LoG").binWidth, found.setting.interpolator) == (10, "sitkLinear")
    assert list(found.features()) == ["glcm", "shape"] and found.features()["glcm"] == ("Idm", "Contrast")
    (copy := tmp_path / "p.json").write_text(found.model_dump_json(), encoding)
    assert Parameters.load(copy) == found and Parameters.load(copy).options("Original").binWidth == 10
    assert repr(Parameters.load(copy).options("LoG").sigma) == "(1, 2.0)"


@pytest.mark.parametrize("changed", [str.lower, str.upper, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_letter_case_and_windows_line_ends_change_nothing(tmp_path, changed):
    text = FILE.replace("interpolator: 2", "interpolator: sitkLinear\n  resegmentMode: sigma")
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "B.YML").write_bytes(changed(text).encode())
    assert Parameters.load(tmp_path / "B.YML").model_dump() == Parameters.load(tmp_path / "a.yaml").model_dump()


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_json(name):
    found = Parameters.load(name)
    assert Parameters.checked(json.loads(json.dumps(found.model_dump(mode="json")))) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("setting: {binwidht: 5}", "setting.binwidht is not a setting"),
        ("setting: {binwidth: 5, binWidth: 6}", "binWidth is given twice"),
        ("setting: {lbp2DRadius: 5}", "lbp2DRadius"),
        ("setting: {symmetricalGLCM: false}", "symmetricalGLCM: False is not honoured"),
        ("setting: {interpolator: sitkGaussian}", "sitkGaussian is not honoured"),
        ("setting: {binWidth: '2,5'}", "binWidth: 2,5"),
        ("setting: {binWidth: 0}", "greater than 0"),
        ("imageType: {LBP3D: {}}", "imageType.LBP3D is not honoured"),
        ("imageType: {Wavelet: {wavelet: bior1.3}}", "bior1.3"),
        ("imageType: {Original: {normalize: true}}", "normalize belongs directly under setting"),
        ("imageType: {LoG: {}}", "LoG needs a list of sigma"),
        ("featureClass: {glcm: [Homogeneity1]}", "no feature 'Homogeneity1'"),
        ("featureClass: {gldzm: }", "no feature class 'gldzm'"),
        ("binWidth: 5", "binWidth belongs directly under setting"),
        ("setting: [", "not valid YAML"),
        ("", "has no section"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "p.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"p.yaml: .*{cause}"):
        Parameters.load(path)
