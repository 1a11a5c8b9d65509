"""How features are extracted, in the words of PyRadiomics' parameter files."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from cystviewer.core import FileError, UsageError
from cystviewer.core.errors import blaming
from cystviewer.formats.limits import YAML_BYTES, annotation_bytes
from cystviewer.formats.texts import read_json, read_yaml
from cystviewer_radiomics.meanings import FEATURES, ON_REQUEST

VERSION = "1"
"""Of the extractor. It changes whenever a value would."""
MOST_LEVELS = 1024
ImageType = Literal["Original", "LoG", "Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]

_FILTERED: dict[str, Any] = {"Original": {}, "LoG": {"sigma": [1.0, 2.0, 3.0, 4.0, 5.0]}, "Wavelet": {}}
PRESETS: dict[str, dict[str, Any]] = {
    "original": {"imageType": {"Original": {}}},
    "ct": {
        "setting": {"resampledPixelSpacing": [1, 1, 1], "padDistance": 10, "binWidth": 25, "voxelArrayShift": 1000},
        "imageType": _FILTERED,
    },
    "mri": {
        "setting": {"normalize": True, "normalizeScale": 100, "resampledPixelSpacing": [1, 1, 1], "binCount": 25},
        "imageType": _FILTERED,
    },
    "ultrasound": {"setting": {"binCount": 32}, "imageType": {"Original": {}, "Wavelet": {}}},
}


def _spelled(given: Any, names: Iterable[str]) -> Any:
    return next((one for one in names if isinstance(given, str) and one.casefold() == given.casefold()), given)


def _respelled(given: Mapping[Any, Any], names: Iterable[str]) -> dict[Any, Any]:
    keys = [_spelled(key, names) for key in given]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise ValueError(f"{twice[0]} is given twice")
    return dict(zip(keys, given.values(), strict=True))


def _choices(annotation: Any) -> list[str]:
    """The texts of a Literal, also inside a union."""
    return [annotation] if isinstance(annotation, str) else [*chain(*map(_choices, get_args(annotation)))]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        """A blank section is empty, and names and choices may be in any letter case."""
        if not isinstance(given := {} if given is None else given, Mapping):
            return given
        return {
            name: _spelled(value, _choices(cls.model_fields[name].annotation)) if name in cls.model_fields else value
            for name, value in _respelled(given, cls.model_fields).items()
        }

    @model_serializer(mode="wrap")
    def _only_what_was_given(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """An image type's defaults must not come back as overrides."""
        return {name: value for name, value in dump(self).items() if name in self.model_fields_set}


class Options(_Part):
    """The settings that an image type can override."""

    binWidth: PositiveFloat = 25
    binCount: int | None = Field(default=None, ge=1, le=MOST_LEVELS)
    distances: tuple[Annotated[int, Field(ge=1, le=10)], ...] = Field(default=(1,), min_length=1)
    force2D: bool = False
    force2Ddimension: int = Field(default=0, ge=0, le=2)
    voxelArrayShift: float = 0
    symmetricalGLCM: Literal[True] = True
    weightingNorm: Literal["manhattan", "euclidean", "infinity", "no_weighting"] | None = None
    gldm_a: int = Field(default=0, ge=0, le=MOST_LEVELS)
    sigma: tuple[PositiveInt | PositiveFloat, ...] = ()
    """A whole number stays one, because it is spelled in the features' names."""
    wavelet: Literal["coif1", "haar", "db1", "db2", "sym2"] = "coif1"
    level: int = Field(default=1, ge=1, le=8)
    start_level: int = Field(default=0, ge=0, le=8)
    gradientUseSpacing: bool = True


class Setting(Options):
    normalize: bool = False
    normalizeScale: PositiveFloat = 1
    removeOutliers: PositiveFloat | None = None
    resampledPixelSpacing: tuple[NonNegativeFloat, ...] | None = Field(default=None, min_length=2, max_length=3)
    """In x, y, z order. 0 keeps an axis as it is."""
    interpolator: Literal["sitkNearestNeighbor", "sitkLinear", "sitkBSpline"] | None = "sitkBSpline"
    padDistance: int = Field(default=5, ge=0, le=1000)
    preCrop: bool = False
    resegmentRange: tuple[float, ...] | None = Field(default=None, min_length=1, max_length=2)
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegmentShape: bool = False
    minimumROIDimensions: int = Field(default=2, ge=1, le=3)
    minimumROISize: PositiveInt | None = None
    label: PositiveInt | None = None
    label_channel: Literal[0] = 0
    # A mask is always placed by its position, and a row always has its record, so these three change nothing.
    correctMask: bool = True
    geometryTolerance: PositiveFloat | None = None
    additionalInfo: bool = True

    @field_validator("interpolator", mode="before")
    @classmethod
    def _by_number(cls, given: Any) -> Any:
        return ("sitkNearestNeighbor", "sitkLinear", "sitkBSpline")[int(given) - 1] if given in (1, 2, 3) else given


class VoxelSetting(_Part):
    kernelRadius: int = Field(default=1, ge=1, le=10)
    maskedKernel: Literal[True] = True
    initValue: Literal["nan"] = "nan"
    voxelBatch: int | None = None

    @field_validator("initValue", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> str:
        return str(given).lower()


class Parameters(_Part):
    """`model_dump(mode="json")` gives a parameter file's content, and `checked` takes it back."""

    setting: Setting = Setting()
    imageType: dict[ImageType, Options] = {"Original": Options()}
    featureClass: dict[str, tuple[str, ...] | None] = {}
    """None at all means all of them, and so does a class without a list."""
    voxelSetting: VoxelSetting = VoxelSetting()

    @field_validator("imageType", mode="before")
    @classmethod
    def _image_types(cls, given: Any) -> Any:
        return (
            _respelled(given, _choices(ImageType))
            if given and isinstance(given, Mapping)
            else given or {"Original": {}}
        )

    @field_validator("featureClass", mode="before")
    @classmethod
    def _feature_names(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given or {}
        return {
            kind: [_spelled(one, FEATURES.get(kind, ())) for one in names] if isinstance(names, list) else names
            for kind, names in _respelled(given, FEATURES).items()
        }

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for kind, names in self.featureClass.items():
            if kind not in FEATURES:
                raise ValueError(f"there is no feature class '{kind}'; the classes are {', '.join(FEATURES)}")
            if unknown := [name for name in names or () if name not in FEATURES[kind]]:
                raise ValueError(f"the class {kind} has no feature '{unknown[0]}'")
        if "LoG" in self.imageType and not self.options("LoG").sigma:
            raise ValueError("LoG needs a list of sigma values")
        return self

    @classmethod
    def checked(cls, content: Mapping[str, Any], source: object = "The parameters") -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise UsageError(f"{source}: {'; '.join(dict.fromkeys(map(_fault, error.errors())))}.") from error

    @classmethod
    def load(cls, name: str | PathLike[str]) -> "Parameters":
        """A preset by its name, or a YAML or JSON parameter file."""
        if str(name).casefold() in PRESETS:
            return _preset(str(name).casefold())
        if not (path := Path(name)).is_file():
            raise UsageError(f"'{name}' is neither a parameter file nor a preset ({', '.join(PRESETS)}).")
        try:
            with blaming(path, "is not a valid parameter file"):
                return _parsed(path, annotation_bytes(path, YAML_BYTES))
        except FileError as error:
            raise UsageError(str(error)) from error

    def options(self, image_type: ImageType) -> Options:
        """The settings, with that image type's own in their place."""
        own = self.imageType[image_type]
        return self.setting.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})

    @cached_property
    def as_json(self) -> str:
        return self.model_dump_json()

    def with_classes(self, classes: Mapping[str, tuple[str, ...]]) -> "Parameters":
        """Made anew, since a copy would keep `as_json`."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return self.model_construct(None, **given | {"featureClass": classes})

    def features(self) -> dict[str, tuple[str, ...]]:
        """The names in each chosen class, in PyRadiomics' order."""
        return {kind: names or _ALL[kind] for kind, names in (self.featureClass or _ALL).items()}


_ALL = {
    kind: tuple(sorted(names.keys() - ON_REQUEST, key=lambda name: f"{name}Feature"))
    for kind, names in FEATURES.items()
}


@lru_cache
def _preset(name: str) -> Parameters:
    return Parameters.checked(PRESETS[name])


@lru_cache
def _parsed(path: Path, content: bytes) -> Parameters:
    """Kept while its `content` is the same."""
    found = read_json(path, lower=False) if path.suffix.lower() == ".json" else read_yaml(path, typed=True)
    if not isinstance(found, dict):
        raise ValueError("it has no section such as setting, imageType or featureClass")
    return Parameters.checked(found, path)


def _fault(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in fault["loc"] if part != "[key]" and "constrained" not in str(part))
    if fault["type"] == "extra_forbidden":
        general = _spelled(fault["loc"][-1], Setting.model_fields) in Setting.model_fields
        return f"{place} {'belongs directly under setting' if general else 'is not a setting that is honoured'}"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    given = "" if "[key]" in fault["loc"] else f": {fault['input']!s:.60}"
    return f"{place}{given} is not honoured ({fault['msg'].removeprefix('Input ')})"
