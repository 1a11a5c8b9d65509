"""Damages small files of every format, and reads them. Run as a program, so that a crash ends no test run.

`python tests/fuzzing.py FOLDER FIRST STOP [KIND...]` reads the cases numbered FIRST up to STOP of each kind, and prints
a line for each that gives anything but a result or a CystViewerError that names its file. That case is kept in FOLDER.
"""

import bz2
import copy
import faulthandler
import gzip
import io
import json
import logging
import math
import random
import re
import shutil
import struct
import sys
import time
import traceback
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path

import imagecodecs
import nibabel
import nrrd
import numpy as np
import openpyxl
import pydicom
import scans
import tifffile
import yaml
from PIL import Image as Pillow
from pydicom import uid
from pydicom.dataelem import RawDataElement
from scans import item

from cystviewer import CystViewerError, Segment, open_image, open_segments
from cystviewer.core import FileError, Region
from cystviewer.formats import limits
from cystviewer.formats.case_lists import read_list
from cystviewer.formats.dicom.series import series_of
from cystviewer.formats.dicom.writing import file_bytes
from cystviewer.formats.masks import rle
from cystviewer.formats.masks.label_map_writing import slicer_bytes
from cystviewer.formats.masks.seg_writing import seg_bytes
from cystviewer.formats.volumes import nifti_bytes
from cystviewer.models import Context
from cystviewer.study.study import Study
from cystviewer.workflows.examples import with_data
from cystviewer.workflows.importing import prepare_import
from cystviewer.workflows.scoring import compare
from cystviewer_radiomics.parameters import Parameters
from cystviewer_radiomics.settings import StudySettings
from cystviewer_radiomics.study.sources import read_columns

HUNG_SECONDS, SLOW_CPU_SECONDS, MOST_MEMORY = 25, 10, 2**30
"""A case takes milliseconds and the limits are lowered to 64 MiB, so these catch only work that nothing bounds."""
SHAPE = (3, 21, 27)
TILE_CODECS = ("jpeg", "jpeg2000", "jpegxl", "jpegxr", "lerc", "lzma", "png", "webp", "zstd")
NUMBERS = (0, 1, -1, 2, 3, 7, 255, 256, 4096, 32767, 65535, 99_999, 10**7, 2**31 - 1, 2**32 - 1, 10**30)
FRACTIONS = (0.5, 1e-30, 1e-300, 1e30, 1e308, -1e308, math.nan, math.inf)
WORDS = ("", " ", "x", "\0", "é", "=1+1", "../../x", "/", "C:\\x", "1,5", "(" * 50_000, "a/" * 30_000, "9" * 5_000)
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [{f'*a{at}, ' * 9}]\n" for at in range(12))
MERGES = "m0: &m0 {x: 1}\n" + "".join(f"m{at + 1}: &m{at + 1} {{<<: [{f'*m{at}, ' * 9}]}}\n" for at in range(12))


def word(rng):
    return str(rng.choice(rng.choice((NUMBERS, NUMBERS, FRACTIONS, WORDS))))


def bytewise(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        at = rng.randrange(max(1, min(len(data), rng.choice((64, 400, len(data), len(data))))))
        size, order = rng.choice((1, 2, 2, 4, 4, 8)), rng.choice(("little", "big"))
        match rng.randrange(8):
            case 0:
                del data[at : rng.choice((at + size, len(data)))]
            case 1:
                data[at:at] = data[max(0, at - rng.randrange(200)) : at] * rng.choice((1, 50))
            case 2 | 3:
                data[at : at + size] = (rng.choice(NUMBERS) % 256**size).to_bytes(size, order)
            case 4:
                data[at : at + 4] = struct.pack("<f", rng.choice((math.nan, math.inf, 1e38, 1e-38, -1)))
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def wordwise(data, rng, pattern=rb"[\w.+-]+"):
    """One word or number gives way to another."""
    if not (found := list(re.finditer(pattern, data))):
        return data
    one = rng.choice(found)
    return data[: one.start()] + rng.choice((word(rng).encode(),) * 3 + (rng.choice(found)[0],)) + data[one.end() :]


def treewise(tree, rng):
    """One value of nested lists and dicts is replaced, repeated or dropped."""
    places, waiting = [], [tree]
    while waiting:
        for key, child in list(node.items() if isinstance(node := waiting.pop(), dict) else enumerate(node)):
            places.append((node, key))
            waiting += [child] * isinstance(child, list | dict)
    node, key = rng.choice(places)
    other, other_key = rng.choice(places)
    odd = (None, True, [], {}, [[]], "\ud800", "DEEP", [node[key]] * 300, copy.deepcopy(other[other_key]))
    node[key] = rng.choice(rng.choice((NUMBERS, FRACTIONS, WORDS, odd, odd)))
    if rng.random() < 0.1:
        del node[key]
    return tree


def deepened(text, rng):
    depth = rng.choice((5, 400, 100_000))
    return re.sub('"?DEEP"?', "[" * depth + "]" * depth, text).encode()


def in_json(data, rng):
    return deepened(json.dumps(treewise(json.loads(data), rng)), rng)


def in_yaml(data, rng):
    if rng.random() < 0.1:
        return rng.choice((ALIASES, MERGES)).encode() + re.sub(rb": .+", rng.choice((b": *a12", b": &r [*r]")), data)
    return deepened(yaml.safe_dump(treewise(yaml.safe_load(data), rng)), rng)


def in_xml(data, rng):
    if rng.random() < 0.1:
        return data.replace(b"<name>", b"<name>" + b"<a>" * 20_000 + b"</a>" * 20_000)
    return wordwise(data, rng, rb"(?<=>)[^<]+")


def in_zip(data, rng):
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(out := io.BytesIO(), "w") as target:
        chosen = rng.choice([*source.namelist(), *["xl/worksheets/sheet1.xml"] * 20])
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, wordwise(part, rng, rb'(?<=[>"])[\w.:]+(?=[<"])') if name == chosen else part)
    return out.getvalue()


def in_gzip(data, rng):
    return gzip.compress(bytewise(gzip.decompress(data), rng), 1)


def in_png(data, rng):
    """With its checksums made right again."""
    chunks, at = [], 8
    while at < len(data):
        chunks.append(data[at + 4 : (at := at + 12 + int.from_bytes(data[at : at + 4])) - 4])
    chosen = rng.randrange(len(chunks) - 1)
    chunks[chosen] = chunks[chosen][:4] + bytewise(chunks[chosen][4:], rng)
    return data[:8] + b"".join((len(one) - 4).to_bytes(4) + one + zlib.crc32(one).to_bytes(4) for one in chunks)


def in_stream(data, rng):
    """Just after a marker of JPEG or JPEG 2000, where the sizes are."""
    if not (found := list(re.finditer(rb"\xff[\xc0-\xc4\xf7\xda\x51\x52\x90]", data))):
        return bytewise(data, rng)
    data, at = bytearray(data), rng.choice(found[:6]).end()
    for place in rng.choice(([3, 5], [6, 10], [6, 10, 22, 26], [rng.randrange(2, 40)])):
        data[at + place : at + place + 2] = rng.choice((0, 1, 300, 20_000, 65_000)).to_bytes(2)
    return bytes(data)


def in_tiff(data, rng):
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+b") as tiff:
        page = rng.choice(list(tiff.pages)).aspage()
        tag, (start, size) = rng.choice(page.tags.values()), (page.dataoffsets[0], page.databytecounts[0])
        if (choice := rng.random()) < 0.3 and page.description:
            page.tags["ImageDescription"].overwrite(wordwise(page.description.encode(), rng, rb"(?<=[=\"\[ ])[\d.]+"))
            return file.getvalue()
    if choice > 0.7:
        return data[:start] + bytewise(data[start : start + size], rng).ljust(size)[:size] + data[start + size :]
    at, width = rng.choice(((tag.offset + 2, 2), (tag.offset + 4, 4), *[(tag.valueoffset, 4)] * 4))
    return data[:at] + (rng.choice(NUMBERS) % 256**width).to_bytes(width, "little") + data[at + width :]


def in_dicom(data, rng):
    dataset = pydicom.dcmread(io.BytesIO(data))
    places = []
    dataset.walk(lambda parent, element: places.append((parent, element)))
    for parent, element in rng.sample([one for one in places if 8 < one[1].tag.group < 0x7FE0], rng.choice((1, 1, 3))):
        if element.VR == "SQ" or rng.random() < 0.15:
            items = list(element.value) * rng.choice((0, 2)) if element.VR == "SQ" else None
            parent.add_new(element.tag, "SQ", items) if items is not None else parent.pop(element.tag)
            continue
        texts = [str(one) for one in element.value] if element.VM > 1 else [""]
        texts[rng.randrange(len(texts))] = word(rng)[:300]
        value = "\\".join(rng.choice((texts, texts, texts[1:], texts[:1] * len(texts)))).encode()
        value = {
            "US": struct.pack("<H", rng.choice(NUMBERS) % 2**16),
            "FD": struct.pack("<d", rng.choice(FRACTIONS)),
        }.get(element.VR, value + b" " * (len(value) % 2))
        parent._dict[element.tag] = RawDataElement(element.tag, element.VR, len(value), value, 0, False, True)
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def in_nrrd(data, rng):
    head, gap, rest = data.partition(b"\n\n")
    more = rng.choice(["line skip", "byte skip", "data file", "spacings", "space units"])
    return (wordwise(head, rng) if rng.random() < 0.85 else head + f"\n{more}: {word(rng)}".encode()) + gap + rest


def read_images(folder, _):
    study = Study(folder)
    for problem in study.problems:
        raise problem
    if not study.entries:
        raise study.found.nothing_found(folder)
    for entry in list(study.entries.values())[:3]:
        image = study.image(entry)
        for level, (_, rows, cols, _) in enumerate(image.levels):
            image.read(0, Region(0, 0, min(cols, 5), min(rows, 5)), level)
        assert image.pixels.shape == image.shape
        assert all(size is None or 0 < size < math.inf for size in image.spacing_mm), image.spacing_mm
        if image.geometry:
            assert np.isfinite(image.geometry.to_index(image.geometry.to_patient([(0, 1, 1)]))).all()


def read_mask(image, _, path):
    assert all(one.mask.shape == image.shape[:3] and one.label.encode() for one in open_segments(path, image))


def read_set(study, folder, path):
    incoming = prepare_import(study, [folder if path.suffix in (".txt", ".yaml") else path])
    for boxes in incoming.boxes.values():
        assert all(np.isfinite(box.corners).all() and box.label.encode() for box in boxes)
    if path.name == "coco.json":
        compare(None, str(path), str(path))
    if path.suffix in (".txt", ".yaml"):
        read_examples(folder, folder)


def read_examples(_, path):
    list(with_data(Context(), path, None, None).examples())


def read_cases(_, path):
    for one in read_list(path, True):
        one.load(True, lambda _: None)


def read_features(_, path):
    columns = read_columns(path, StudySettings(), Context())
    for title in columns.roles([columns.label("")], [])[0]:
        columns.numbers(title)


def saved(write, *values, **options):
    write(file := io.BytesIO(), *values, **options)
    return file.getvalue()


def pictures():
    rgb = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    grey, picture = rgb[..., 0], Pillow.fromarray(rgb)
    picture.getexif()[274] = 6
    stack = np.stack([grey] * 5)
    for name, pixels, options in [
        ("plain", rgb, {"rowsperstrip": 8, "resolution": (4e4, 4e4), "resolutionunit": "CENTIMETER"}),
        ("lzw", np.tile(rgb, (3, 3, 1)), {"compression": "lzw", "predictor": True}),
        ("bits", grey > 99, {"compression": "lzw"}),
        ("tiles", stack, {"compression": "zlib", "tile": (16, 16)}),
        ("palette", grey, {"compression": "packbits", "colormap": np.tile(np.arange(256, dtype="u2"), (3, 1))}),
        ("imagej", stack, {"imagej": True, "metadata": {"unit": "um", "spacing": 2, "axes": "ZYX"}}),
        ("ome", stack, {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}}),
        ("12-bit", grey.astype("u2"), {"bitspersample": 12}),
        *((one, rgb, {"compression": one, "tile": (16, 16)}) for one in TILE_CODECS),
    ]:
        ways = (in_tiff, in_tiff, in_stream) if name in ("jpeg", "jpeg2000") else (in_tiff, in_tiff)
        yield f"tiff-{name}", {"a.tif": saved(tifffile.imwrite, pixels, **options)}, ways, read_images
    with tifffile.TiffWriter(pyramid := io.BytesIO()) as writer:
        writer.write(rgb, tile=(16, 16), subifds=1, compression="zlib", metadata=None)
        writer.write(rgb[::2, ::2], tile=(16, 16), subfiletype=1, compression="zlib", metadata=None)
    yield "tiff-pyramid", {"a.tif": pyramid.getvalue()}, (in_tiff,), read_images
    fax = saved(picture.convert("1").save, "TIFF", compression="group4")
    yield "tiff-fax", {"a.tif": fax}, (in_tiff,), read_images
    for name, options in {"jpeg": {"exif": picture.getexif()}, "jpeg-progressive": {"progressive": True}}.items():
        yield name, {"a.jpg": saved(picture.save, "JPEG", **options)}, (in_stream,), read_images
    palette = saved(picture.convert("P").save, "PNG", exif=picture.getexif(), transparency=3)
    yield "png", {"a.png": palette}, (in_png,), read_images
    yield "png-deep", {"a.png": imagecodecs.png_encode(rgb.astype(np.uint16))}, (in_png,), read_images
    yield "bmp", {"a.bmp": saved(picture.convert("P").save, "BMP")}, (), read_images


def scans_and_masks(root):
    values = scans.noise(SHAPE)
    ct = open_image(scans.write_series(root / "ct", values))
    yield (
        "dicom-series",
        {one.name: one.read_bytes() for one in sorted(ct.path.iterdir())},
        (in_dicom,) * 3,
        read_images,
    )
    for syntax in (*scans.ENCODERS, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian, uid.ImplicitVRLittleEndian):
        frames = np.stack([values] * 3, -1).astype(np.uint8) if syntax == uid.JPEGBaseline8Bit else values
        data = scans.write_file(
            root / "a.dcm", frames, syntax, SOPInstanceUID="1.2", SeriesInstanceUID="1.3"
        ).read_bytes()
        ways = (in_dicom, *[in_stream] * (syntax in scans.ENCODERS))
        yield f"dicom-{syntax.keyword}", {"a.dcm": data}, ways, read_images
    scans.write_ultrasound(root / "a.dcm", 2, uid.JPEGBaseline8Bit, SOPInstanceUID="1.2", SeriesInstanceUID="1.3")
    yield "dicom-ultrasound", {"a.dcm": (root / "a.dcm").read_bytes()}, (in_dicom,) * 3, read_images
    colours = {f"{one}PaletteColorLookupTableDescriptor": [256, 0, 16] for one in ("Red", "Green", "Blue")}
    colours |= {key.replace("Descriptor", "Data"): bytes(range(256)) * 2 for key in colours}
    groups = [
        item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, at])], MREchoSequence=[item(EffectiveEchoTime=5)])
        for at in range(3)
    ]
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(scans.AXIAL))],
        PixelMeasuresSequence=[item(PixelSpacing=[1, 2], SliceThickness=1)],
    )
    for name, tags in {
        "palette": colours | {"PhotometricInterpretation": "PALETTE COLOR"},
        "enhanced": {"PerFrameFunctionalGroupsSequence": groups, "SharedFunctionalGroupsSequence": [shared]},
    }.items():
        scans.write_file(root / "a.dcm", values.astype(np.uint8), SOPInstanceUID="1.2", SeriesInstanceUID="1.3", **tags)
        yield f"dicom-{name}", {"a.dcm": (root / "a.dcm").read_bytes()}, (in_dicom,) * 3, read_images

    segments = [Segment.from_mask(*one) for one in scans.shapes(SHAPE).items()]
    labels, on_ct = segments[0].mask.astype(np.uint8), partial(read_mask, ct)
    series = nibabel.Nifti1Image(np.stack([values] * 2, -1), np.eye(4)).to_bytes()
    yield "nifti", {"a.nii": series}, (), read_images
    yield "nifti-gz", {"a.nii.gz": nifti_bytes(values, ct)}, (in_gzip,) * 3, read_images
    yield "nifti-mask", {"a.nii.gz": nifti_bytes(labels, ct)}, (in_gzip,) * 3, on_ct
    for encoding in ("raw", "gzip", "bzip2", "ascii"):
        data = saved(nrrd.write, values, {"encoding": encoding, "spacings": [1, 2, 3]})
        yield f"nrrd-{encoding}", {"a.nrrd": re.sub(rb"\n#[^\n]*", b"", data, count=4)}, (in_nrrd,) * 2, read_images
    head = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 27 21 3\nendian: little\nencoding: bz2\ndata file: a.bz2\n\n"
    yield "nhdr", {"a.nhdr": head, "a.bz2": bz2.compress(values.tobytes())}, (in_nrrd,) * 2, read_images
    slicer = re.sub(rb"\n#[^\n]*", b"", slicer_bytes(segments, ct), count=4)
    yield "slicer", {"a.seg.nrrd": slicer}, (in_nrrd,) * 3, on_ct
    yield "seg", {"a.dcm": seg_bytes(segments, series_of(ct), "ab")}, (in_dicom,) * 3, on_ct
    ring = ct.geometry.to_patient([(1, 2, 2), (1, 2, 15), (1, 12, 15), (1, 12, 2)]).round(3).ravel().tolist()
    contour = item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=4, ContourData=ring)
    structures = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.2",
        StructureSetROISequence=[item(ROINumber=1, ROIName="cyst")],
        ROIContourSequence=[item(ReferencedROINumber=1, ROIDisplayColor=[255, 0, 0], ContourSequence=[contour])],
    )
    yield "rtstruct", {"a.dcm": file_bytes(structures)}, (in_dicom,) * 3, on_ct
    mask = saved(Pillow.fromarray(labels[0] * 255).convert("RGBA").save, "PNG")
    (root / "a.png").write_bytes(mask)
    yield "png-mask", {"a.png": mask}, (in_png,), partial(read_mask, open_image(root / "a.png"))


def texts(root):
    mask = scans.shapes(SHAPE)["ovary"][0]
    picture = saved(Pillow.fromarray(mask).save, "PNG")
    (root / "study").mkdir()
    (root / "study/a.png").write_bytes(picture)
    into_study = partial(read_set, Study(root / "study"))
    forms = ([[2, 2, 15, 3, 9, 14]], rle.encode(mask), {"size": [21, 27], "counts": [30, 7, 530]}, [])
    shared = {"image_id": 1, "category_id": 1, "bbox": [2, 2, 13, 12], "score": 0.5, "frame": 0, "iscrowd": 0}
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": 27, "height": 21}],
        "categories": [{"id": 1, "name": "egg"}],
        "annotations": [shared | {"segmentation": one, "segment": 1} for one in forms],
    }
    yield "coco", {"coco.json": json.dumps(coco).encode()}, (in_json,) * 5, into_study
    del coco["images"][0]["width"], coco["annotations"][1:3]
    yield "coco-unsized", {"coco.json": json.dumps(coco).encode()}, (in_json,) * 5, into_study
    shapes = [{"label": "egg", "shape_type": one, "points": [[5, 5], [8, 9]]} for one in ("rectangle", "circle")]
    labelme = {"imagePath": "a.png", "imageWidth": 27, "imageHeight": 21, "shapes": shapes}
    yield "labelme", {"a.json": json.dumps(labelme).encode()}, (in_json,) * 5, into_study
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    about = "<filename>a.png</filename><size><width>27</width><height>21</height></size>"
    voc = f"<annotation>{about}<object><name>egg</name>{box}</object></annotation>"
    yield "voc", {"a.xml": voc.encode()}, (in_xml,) * 3, into_study
    yolo = {
        "labels/a.txt": b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.5 0.1 0.3 0.6\n",
        "data.yaml": b"train: [images]\nval: val.txt\nnames: {0: egg, 1: bubble}\n",
        "val.txt": b"./images/a.png\n",
    }
    for (name, data), way in zip(yolo.items(), (wordwise, in_yaml, wordwise), strict=True):
        yield f"yolo-{Path(name).name}", {name: data} | yolo | {"images/a.png": picture}, (way,) * 3, into_study
    classes = {"classes.txt": b"egg\nbubble\n", "a.txt": yolo["labels/a.txt"], "a.png": picture}
    yield "yolo-classes", classes, (wordwise,), into_study
    nnunet = {"dataset.json": b'{"labels": {"background": 0, "ovary": 1}}', "labelsTr/a.png": picture}
    yield "nnunet", nnunet, (in_json,) * 3, into_study
    boxes = b"image,label,x0,y0,x1,y1,frame,score,image_width,image_height\na.png,egg,2,2,9,9,0,0.5,27,21\n"
    yield "box-table", {"a.csv": boxes}, (wordwise,) * 3, into_study
    listed = {"list.csv": b"image,mask,Label,patient\na.png,m.png,1,p1\n", "a.png": picture, "m.png": picture}
    yield "labels-table", listed, (wordwise,) * 3, read_examples
    yield "case-list", listed, (wordwise,) * 3, read_cases
    rows = [["id", "label", "age", "original_glcm_Idm"], *([at, at % 2, 40 + at % 3, at / 7] for at in range(6))]
    table = "\n".join(",".join(map(str, row)) for row in rows).encode()
    yield "features", {"a.csv": table}, (wordwise,) * 3, read_features
    yield "features-gz", {"a.csv.gz": gzip.compress(table, mtime=0)}, (in_gzip,), read_features
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    yield "workbook", {"a.xlsx": saved(book.save)}, (in_zip,) * 3, read_features
    parameters = b"setting: {binWidth: 25, interpolator: 2, resampledPixelSpacing: [1, 1, 1]}\n"
    parameters += b"imageType: {Original: {}, LoG: {sigma: [1.0]}}\nfeatureClass: {glcm: [Idm], shape: }\n"
    yield "parameters", {"a.yaml": parameters}, (in_yaml, in_yaml, wordwise), lambda _, path: Parameters.load(path)


def peak_memory():
    if sys.platform != "linux":
        return 0
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def fault_of(read, folder, path, whole):
    """What is wrong with how it was read. A `whole` file must give a result."""
    memory, start = peak_memory(), time.process_time()
    faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
    try:
        read(folder, path)
    except CystViewerError as error:
        if whole or not (isinstance(error, FileError) or path.name in str(error)):
            return f"said {str(error)[:200]!r}"
    except Exception as error:  # noqa: BLE001
        where = traceback.extract_tb(error.__traceback__)[-1]
        return f"raised {repr(error)[:200]} in {Path(where.filename).name}:{where.lineno}"
    finally:
        faulthandler.cancel_dump_traceback_later()
    if (seconds := time.process_time() - start) > SLOW_CPU_SECONDS:
        return f"took {seconds:.0f} s"
    return f"took {peak_memory() // 2**20} MiB" if peak_memory() > max(memory, MOST_MEMORY) else None


def main(root, first, stop, kinds):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    logging.disable()
    pydicom.config.settings.writing_validation_mode = pydicom.config.IGNORE
    limits.FRAME_PIXELS, limits.READ_BYTES = 4_000_000, 2**26
    shutil.rmtree(seeds := root / "seeds", ignore_errors=True)
    seeds.mkdir(parents=True)
    count = 0
    for kind, files, ways, read in [*pictures(), *scans_and_masks(seeds), *texts(seeds)]:
        if kinds and kind not in kinds:
            continue
        for number in range(first, stop):
            folder, rng = root / f"{kind} {number}", random.Random(f"{kind} {number}")
            name, data = next(iter(files.items()))
            damaged = rng.choice((bytewise, *ways))(data, rng) if number else data
            for own, content in (files | {name: damaged}).items():
                (folder / own).parent.mkdir(parents=True, exist_ok=True)
                (folder / own).write_bytes(content)
            print(folder.name, file=sys.stderr)
            if fault := fault_of(read, folder, folder / name, not number):
                print(f"{kind} {number}: {fault}", flush=True)
            else:
                shutil.rmtree(folder)
            count += 1
    print(f"{count} cases")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
