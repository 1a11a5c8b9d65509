"""Making a model's first run safe beside an open window, and its later ones smooth."""

import gc
import os
import sys
from pathlib import Path

from qtpy.QtGui import QOpenGLContext

from cystviewer.models.devices import device_title, resolve_device
from cystviewer.models.loaded import LoadedModel

NOTICE = "Loading the model. The window may pause for a moment, this once."


def keep_triton_out() -> None:
    """Triton and Mesa each bring an LLVM, and importing Triton after Mesa has loaded crashes the process.

    torchvision, timm and torch's optimisers all import Triton if it is there, and do without it otherwise.
    A window that is not yet drawn may not have loaded Mesa, so a context is made first.
    """
    if sys.platform == "linux" and "triton" not in sys.modules:
        QOpenGLContext().create()
        if b"libLLVM" in Path("/proc/self/maps").read_bytes():
            sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def settle(model: LoadedModel) -> str:
    """Call from the model's thread after its first run. Returns the name of its device.

    A full garbage collection over all that torch and napari have loaded would stop the window for a few tenths
    of a second now and then, so what is alive now is taken out of the collector's rounds. And torch leaves the
    window one core, since its threads wait for each other by spinning.
    """
    gc.freeze()
    sys.setswitchinterval(0.0005)  # drawing a frame takes the GIL back hundreds of times
    if not (torch := sys.modules.get("torch")):
        return device_title("cpu")
    torch.set_num_threads(max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) - 1)))
    return device_title(resolve_device(model.device))
