"""Against PyRadiomics' stored values and IBSI's phantom."""

import csv

import pytest

from cystviewer import load_model, open_image, open_segments
from cystviewer_radiomics.extraction import extract
from cystviewer_radiomics.meanings import FEATURES
from cystviewer_radiomics.parameters import Parameters

TAGS = {
    "rlm": (
        "glrlm",
        "sre lre lgre hgre srlge srhge lrlge lrhge glnu rlnu rlnu_norm gl_var rl_var rl_entr glnu_norm r_perc",
    ),
    "szm": (
        "glszm",
        "sze lze lgze hgze szlge szhge lzlge lzhge glnu zsnu zsnu_norm gl_var zs_var zs_entr glnu_norm z_perc",
    ),
    "ngl": ("gldm", "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu dcnu dcnu_norm gl_var dc_var dc_entr"),
    "ngt": ("ngtdm", "coarseness contrast busyness complexity strength"),
    "cm": (
        "glcm",
        "joint_avg sum_avg joint_var auto_corr corr clust_tend clust_shade clust_prom sum_entr contrast diff_avg "
        "diff_var diff_entr inv_diff inv_diff_mom inv_diff_norm inv_diff_mom_norm inv_var energy joint_entr joint_max "
        "info_corr1 info_corr2",
    ),
    "stat": ("firstorder", "min p10 median p90 max range iqr mean var - skew kurt mad rmad energy - rms"),
    "morph": (
        "shape",
        "pca_elongation pca_maj_axis pca_min_axis sph_dispr pca_flatness pca_least_axis - - - diam volume sphericity "
        "area_mesh av vol_approx comp_1 comp_2",
    ),
}
"""IBSI's tags, in the order of `FEATURES`."""


@pytest.mark.parametrize("name", ["original", "mri", "all_filters", "slice"])
def test_names_order_and_values_are_pyradiomics(data, name):
    folder = data / "radiomics"
    rows = list(csv.DictReader((folder / f"expected/{name}.csv").read_text().splitlines()))
    for case in list(rows[0])[1:]:
        image = open_image(folder / f"cases/{case}_image.nrrd")
        segments = open_segments(folder / f"cases/{case}_label.nrrd", image)
        settings = {} if name == "original" else {"parameters": folder / f"expected/{name}.yaml"}
        (row,) = load_model("radiomics").run(image, segments, **settings).measurements
        found = {key: value for key, value in row.items() if not key.startswith("diagnostics_")}
        assert list(found) == [one["feature"] for one in rows]
        assert found == pytest.approx({one["feature"]: float(one[case]) for one in rows}, rel=1e-8, abs=1e-14)


def test_the_mri_preset_is_the_papers(data):
    assert Parameters.load("mri") == Parameters.load(data / "radiomics/expected/mri.yaml")


def test_the_ibsi_phantom_matches_but_for_the_listed_departures(data):
    folder = data / "radiomics/ibsi"
    image = open_image(folder / "phantom.nii.gz")
    classes = {kind: list(FEATURES[kind]) for kind, _ in TAGS.values()}
    parameters = Parameters(setting={"binWidth": 1}, featureClass=classes)
    found = extract(image, *open_segments(folder / "mask.nii.gz", image), parameters)
    found["original_firstorder_Kurtosis"] -= 3
    for axis in ("Major", "Minor", "Least"):
        found[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5
    pairs = {"ih_entropy": "firstorder_Entropy", "ih_uniformity": "firstorder_Uniformity"}
    for family, (kind, tags) in TAGS.items():
        pairs |= {f"{family}_{tag}": f"{kind}_{name}" for tag, name in zip(tags.split(), FEATURES[kind], strict=False)}
    checked = 0
    for row in csv.DictReader((folder / "reference_values.csv").read_text().splitlines()):
        if name := pairs.get(row["tag"].removesuffix("_avg" * row["tag"].endswith("3D_avg")).removesuffix("_3D")):
            rounded, checked = float(f"{found[f'original_{name}']:.3g}"), checked + 1
            assert rounded == pytest.approx(float(row["value"]), abs=float(row["tolerance"]) + 1e-12), name
    assert checked == 105
