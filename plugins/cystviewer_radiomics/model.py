"""The plugin's door. Its methods import what they need, so that listing the models loads no numba."""

from cystviewer.core import Image, Result
from cystviewer.models import Card, Job, Model
from cystviewer_radiomics.parameters import VERSION
from cystviewer_radiomics.settings import RadiomicsSettings


class Radiomics(Model):
    card = Card(
        title="Radiomics",
        summary="Measures the shape, the histogram and the texture of each segment, on the image and on filtered "
        "copies. The names, the parameter files and the values are those of PyRadiomics 3.0.1.",
        version=VERSION,
        limits=(
            "Features change with the scanner, the protocol and the outline. Compare only rows with the same settings.",
            "It follows PyRadiomics where that departs from IBSI.",
        ),
    )
    settings = RadiomicsSettings
    finds = "pictures"
    takes_segments = True

    def suits(self, image: Image) -> float:
        return 0.2

    def run(self, job: Job[RadiomicsSettings]) -> Result:
        from cystviewer_radiomics.measuring import measured

        return measured(job)
