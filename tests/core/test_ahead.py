import threading

import numpy as np
import pytest
from support import opened, scanned

from cystviewer import Image
from cystviewer.core.ahead import ahead
from cystviewer.formats.pictures import PictureSource
from cystviewer.formats.reading_ahead import ReaderAhead


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_results_and_errors_come_in_order_and_little_is_begun(threads):
    taken = []
    found = ahead(lambda at: 60 // (5 - at), (taken.append(at) or at for at in range(99)), threads)
    assert [next(found) for _ in range(5)] == [12, 15, 20, 30, 60] and len(taken) == 5 + threads
    with pytest.raises(ZeroDivisionError):
        next(found)


def test_a_scan_decodes_later_images_on_another_thread_and_each_once(folder, monkeypatch):
    reads, read = [], PictureSource.read
    monkeypatch.setattr("cystviewer.workflows.scan.SPARE_THREADS", 1)
    monkeypatch.setattr(PictureSource, "read", lambda *call: reads.append(threading.current_thread()) or read(*call))
    assert [len(one.result.boxes) for one in scanned(opened(folder))] == [2, 1, 0, 1]
    assert len(reads) == 4 and reads.count(threading.current_thread()) <= 2  # those begun before a level was known


def test_a_stack_is_left_to_the_model():
    stack = Image.from_array(np.zeros((2, 9, 9)))
    assert ReaderAhead().decoded(stack) is stack
