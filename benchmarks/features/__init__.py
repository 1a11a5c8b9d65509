"""Every feature that is timed, by name, in the table's order."""

from benchmarks.feature import Feature
from benchmarks.features import opening, outlining, pinworm, radiomics, segments, staging, studies, training, ultrasound

FEATURES: dict[str, type[Feature]] = {
    one.name: one
    for module in (opening, pinworm, studies, outlining, segments, ultrasound, staging, radiomics, training)
    for one in vars(module).values()
    if isinstance(one, type) and issubclass(one, Feature) and "name" in vars(one)
}
