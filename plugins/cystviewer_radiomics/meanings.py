"""Every feature's name, with a line on what it means."""

import re

_ROUNDNESS = "1 for a perfect {}, and lower the more drawn out or ragged the outline is."
_SHAPE = {
    "Elongation": "The second axis over the longest: 1 if round, near 0 if long and thin.",
    "MajorAxisLength": "The longest axis of the best-fitting ellipse or ellipsoid.",
    "MinorAxisLength": "The second longest axis of the best-fitting ellipse or ellipsoid.",
    "SphericalDisproportion": "The inverse of sphericity: 1 if round, and higher otherwise.",
}


def _by_size(thing: str, size: str, small: str, large: str, names: dict[str, str]) -> dict[str, str]:
    """Runs, zones and dependences are all counted by grey level and size. `names` gives a class's own spellings."""
    lines = {
        "{Small}Emphasis": f"High where most {thing} are {small}: a fine texture.",
        "{Large}Emphasis": f"High where there are {large} {thing}: a coarse texture.",
        "LowGrayLevel{Kind}Emphasis": f"High where many {thing} are dark.",
        "HighGrayLevel{Kind}Emphasis": f"High where many {thing} are bright.",
        "{Small}LowGrayLevelEmphasis": f"High where many {thing} are both {small} and dark.",
        "{Small}HighGrayLevelEmphasis": f"High where many {thing} are both {small} and bright.",
        "{Large}LowGrayLevelEmphasis": f"High where there are {large}, dark {thing}.",
        "{Large}HighGrayLevelEmphasis": f"High where there are {large}, bright {thing}.",
        "GrayLevelNonUniformity": f"High where the {thing} crowd into few grey levels. It grows with the lesion.",
        "{Size}NonUniformity": f"High where the {thing} have much the same {size}. It grows with the lesion.",
        "{Size}NonUniformityNormalized": f"The chance that two {thing} have the same {size}.",
        "GrayLevelVariance": f"How widely the {thing} differ in grey level.",
        "{Item}Variance": f"How widely the {thing} differ in {size}.",
        "{Item}Entropy": f"How unpredictable the {size} and grey level of the {thing} are, in bits.",
        "GrayLevelNonUniformityNormalized": f"The chance that two {thing} have the same grey level.",
        "{Item}Percentage": f"The number of {thing} for each voxel: near 1 in a fine texture.",
    }
    return {name.format_map(names): line for name, line in lines.items()}


_DEPENDENCE = dict.fromkeys(("Size", "Item"), "Dependence") | {"Small": "SmallDependence", "Large": "LargeDependence"}
_RUN = {"Small": "ShortRun", "Large": "LongRun", "Kind": "Run", "Size": "RunLength", "Item": "Run"}
_ZONE = {"Small": "SmallArea", "Large": "LargeArea", "Kind": "Zone", "Size": "SizeZone", "Item": "Zone"}
_PATCHES = _by_size("patches of like neighbours", "size", "small", "large", _DEPENDENCE | {"Kind": ""})

FEATURES: dict[str, dict[str, str]] = {
    "shape": _SHAPE
    | {
        "Flatness": "The shortest axis over the longest: 1 for a ball, near 0 for a sheet.",
        "LeastAxisLength": "The shortest axis of the best-fitting ellipsoid.",
        "Maximum2DDiameterColumn": "The longest diameter at any one row: in a coronal plane of an axial scan.",
        "Maximum2DDiameterRow": "The longest diameter at any one column: in a sagittal plane of an axial scan.",
        "Maximum2DDiameterSlice": "The longest diameter on any one slice.",
        "Maximum3DDiameter": "The longest distance between two points of the surface.",
        "MeshVolume": "The volume inside a surface of triangles around the voxels.",
        "Sphericity": _ROUNDNESS.format("ball"),
        "SurfaceArea": "The area of a surface of triangles around the voxels.",
        "SurfaceVolumeRatio": "Surface over volume: high for a small or ragged lesion.",
        "VoxelVolume": "The number of voxels times the volume of one.",
        "Compactness1": "Volume against surface: 1/(6π) for a ball, and lower otherwise.",
        "Compactness2": "The cube of sphericity.",
    },
    "shape2D": _SHAPE
    | {
        "MaximumDiameter": "The longest distance between two points of the outline.",
        "MeshSurface": "The area inside a polygon around the pixels.",
        "Perimeter": "The length of a polygon around the pixels.",
        "PerimeterSurfaceRatio": "Perimeter over area: high for a small or ragged lesion.",
        "PixelSurface": "The number of pixels times the area of one.",
        "Sphericity": _ROUNDNESS.format("circle"),
    },
    "firstorder": {
        "Minimum": "The lowest value.",
        "10Percentile": "The value that a tenth of the voxels lie below.",
        "Median": "The value that half of the voxels lie below.",
        "90Percentile": "The value that a tenth of the voxels lie above.",
        "Maximum": "The highest value.",
        "Range": "The highest value less the lowest.",
        "InterquartileRange": "The spread of the middle half of the values.",
        "Mean": "The average value.",
        "Variance": "The average squared distance of the values from their mean.",
        "StandardDeviation": "The square root of the variance.",
        "Skewness": "Positive where the histogram has a bright tail, negative where it has a dark one.",
        "Kurtosis": "How heavy the histogram's tails are. A normal distribution gives 3.",
        "MeanAbsoluteDeviation": "The average distance of the values from their mean.",
        "RobustMeanAbsoluteDeviation": "The mean absolute deviation without the darkest and brightest tenths.",
        "Energy": "The sum of the squared values. It grows with the lesion.",
        "TotalEnergy": "Energy times the volume of a voxel.",
        "RootMeanSquared": "The square root of the average squared value.",
        "Entropy": "How unpredictable a voxel's grey level is, in bits.",
        "Uniformity": "The chance that two voxels have the same grey level.",
    },
    "glcm": {
        "JointAverage": "The average grey level in pairs of neighbours.",
        "SumAverage": "The average sum of two neighbours' grey levels: twice the joint average.",
        "SumSquares": "The variance of the grey levels in pairs of neighbours.",
        "Autocorrelation": "The average product of two neighbours' grey levels: high if bright and coarse.",
        "Correlation": "How well a voxel's grey level foretells its neighbour's along a straight line, up to 1.",
        "ClusterTendency": "The variance of two neighbours' sum: high with large bright and dark patches.",
        "ClusterShade": "Positive where bright patches stand out, negative where dark ones do.",
        "ClusterProminence": "High where some patches are far brighter or darker than the rest.",
        "SumEntropy": "How unpredictable the sum of two neighbours is, in bits.",
        "Contrast": "The average squared difference between neighbours.",
        "DifferenceAverage": "The average difference between neighbours.",
        "DifferenceVariance": "How much the difference between neighbours varies.",
        "DifferenceEntropy": "How unpredictable the difference between neighbours is, in bits.",
        "Id": "Smoothness: 1 where all neighbours are alike, falling with their difference.",
        "Idm": "Smoothness: 1 where all neighbours are alike, falling with their squared difference.",
        "Idn": "Smoothness, with differences taken as shares of the whole grey range.",
        "Idmn": "Smoothness, with squared differences taken as shares of the whole grey range.",
        "InverseVariance": "High where neighbours often differ, but only slightly.",
        "JointEnergy": "High where a few pairs of grey levels make up most of the texture.",
        "JointEntropy": "How unpredictable a pair of neighbours is, in bits.",
        "MaximumProbability": "The share of the commonest pair of grey levels.",
        "Imc1": "How much a voxel tells of its neighbour: 0 for nothing, down to -1 for all.",
        "Imc2": "How much a voxel tells of its neighbour: 0 for nothing, towards 1 for all.",
        "MCC": "The strongest correlation between neighbours that any recoding of the grey levels gives.",
    },
    "gldm": dict(list(_PATCHES.items())[:-2]),
    "glrlm": _by_size("runs of one grey level", "length", "short", "long", _RUN),
    "glszm": _by_size("connected zones of one grey level", "size", "small", "large", _ZONE),
    "ngtdm": {
        "Coarseness": "High where voxels differ little from their surroundings. It falls as the lesion grows.",
        "Contrast": "High where the grey range is wide and voxels also differ from their surroundings.",
        "Busyness": "High where the grey level changes quickly from voxel to voxel.",
        "Complexity": "High where there are many small patches of many different grey levels.",
        "Strength": "High where the texture is made of large, distinct patches.",
    },
}
"""By class. Within a texture class, the order is that of its kernel's columns."""
ON_REQUEST = ("Compactness1", "Compactness2", "SphericalDisproportion", "StandardDeviation")
"""These follow from others, so they come only where a parameter file lists them."""

_FILTERS = {
    "square": "After squaring, which stresses the brightest voxels.",
    "squareroot": "After a square root, which spreads the dark values.",
    "logarithm": "After a logarithm, which spreads the dark values strongly.",
    "exponential": "After an exponential, which stresses the brightest voxels strongly.",
    "gradient": "On the strength of the edges.",
}


def meaning(feature_name: str) -> str:
    """Of a full name such as `wavelet-LLH_glcm_Contrast`. It is empty for a name that is no feature."""
    image, kind, name = [*feature_name.split("_"), "", ""][:3]
    line = FEATURES.get(kind, {}).get(name)
    return f"{line} {_filter_meaning(image)}".strip() if line else ""


def _filter_meaning(image: str) -> str:
    if log := re.fullmatch(r"log-sigma-(.+)-mm-3D", image):
        sigma = log[1].replace("-", ".").removesuffix(".0")
        return f"After a Laplacian of Gaussian, which brings out blobs and edges at a scale of {sigma} mm."
    if wavelet := re.fullmatch(r"wavelet(\d*)-([LH]+)", image):
        level = f" of level {wavelet[1]}" if wavelet[1] else ""
        axes = " and ".join(axis for axis, band in zip("xyz", wavelet[2], strict=False) if band == "H")
        return f"On a wavelet band{level} that " + (f"keeps the fine detail along {axes}." if axes else "is smoothed.")
    return _FILTERS.get(image, "")
