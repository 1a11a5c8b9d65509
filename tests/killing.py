"""Kills a process that is editing a study, again and again, and looks at what the study then holds.

    python tests/killing.py FOLDER KILLS LONGEST_LIFE_IN_SECONDS

Each edit carries its own number, so what is found needs no second account of the study to be understood.
"""

import json
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tifffile

from cystviewer import Box, Segment
from cystviewer.core import Question
from cystviewer.study import piece_files, store
from cystviewer.study.outlining import Outlining
from cystviewer.study.review import Review
from cystviewer.study.slides import sign, summarise
from cystviewer.study.study import Study

SHAPE = (20, 64, 64)
KINDS = ("box", "stroke", "finding", "move", "signature")
LIVES_OF_A_STUDY, MOST_EDITS = 4, 400


def kind(number):
    return KINDS[number % len(KINDS)]


def edit(review, number):
    own = Outlining(review, review.study.entries[f"s/{number % 2}.tif"])
    match kind(number):
        case "box":
            review.edit(own.entry, {}, [Box(number / 1024, 0, 60, 60, label="drawn")])
        case "move":
            first, box = review.study.entries["s/0.tif"], Box(number / 1024, 0, 60, 60, label="moved")
            earlier = [mark for mark in review.marks(first) if mark.box.label == "moved"]
            review.edit(first, dict.fromkeys(earlier), [box])
        case "stroke":
            voxel = Segment("", np.ones((1, 1, 1), bool), (number % 19, *divmod(number, SHAPE[2])), SHAPE)
            own.paint(next(iter(own.outlines), None) or own.new("cyst"), voxel)
        case "finding":
            own.answer(Question(str(number), "", "yes/no"), True)
        case "signature":
            sign(review, "s", "unsatisfactory", note=str(number))


def found_in(review):
    """The numbers of the edits that add something, and that of the last move."""
    found, moves = [int(one.note) for one in summarise(review, "s").history], []
    for own in (Outlining(review, entry) for entry in review.study.entries.values()):
        for box in (mark.box for mark in review.marks(own.entry)):
            (moves if box.label == "moved" else found).append(round(box.x0 * 1024))
        found += map(int, own.answers())
        found += [int(row * SHAPE[2] + col) for one in own.segments() for _, row, col in np.argwhere(one.mask)]
    assert len(found) == len(set(found))
    return set(found), moves


def live(folder, first, begun, saved, saving, ready, pause):
    """As the window does, with saves in the background. It notes when each edit began, and how many are saved."""
    review, rng = Review(Study(folder), "ab"), random.Random(f"{folder.name} {first}")
    write = store.write_atomically

    def noted(*content, **options):
        saving.value = True
        write(*content, **options)
        saving.value = False

    store.write_atomically = piece_files.write_atomically = noted
    (autosave := review.study.autosave).work_in_background(lambda _: None)
    autosave.retry()
    start = rng.randrange(1, 2 + len(KINDS))
    for at in range(MOST_EDITS):
        if at == start:
            ready.release()
        begun[at] = time.time()
        edit(review, first + at)
        time.sleep(rng.expovariate(1 / pause))
        while at + 1 == start and autosave.unsaved:
            time.sleep(0.002)
        if not autosave.unsaved:
            saved.value = at + 1
    time.sleep(60)


def main(root, kills, longest):
    """Forking spares each life a second of imports."""
    processes = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    rng, tally, oldest_lost = random.Random(0), Counter(), 0
    os.environ["CYSTVIEWER_HOME"] = str(root / "home")
    for life in range(kills):
        if life % LIVES_OF_A_STUDY == 0:
            folder, first, had, last_move = root / f"study {life}", 0, set(), -1
            (folder / "s").mkdir(parents=True)
            for at in range(2):
                tifffile.imwrite(folder / f"s/{at}.tif", np.full(SHAPE, at, np.uint8))
        folder.chmod(0o555 if rng.random() < 0.2 else 0o755)  # some lives save to the spare folder
        begun, saved, ready = processes.RawArray("d", MOST_EDITS), processes.RawValue("i"), processes.Semaphore(0)
        saving = processes.RawValue("b")
        pause = max(0.004, longest / 200)
        child = processes.Process(target=live, args=(folder, first, begun, saved, saving, ready, pause), daemon=True)
        child.start()
        assert ready.acquire(timeout=60)
        time.sleep(rng.uniform(0, longest))
        assert child.is_alive()
        killed = time.time()
        child.kill()
        child.join()
        times = [one for one in begun if one]
        old = sum(one < killed - 1 for one in times) if longest > 1 else 0
        due = range(first, first + max(saved.value, old))
        review = Review(Study(folder), "ab")
        assert not review.study.problems, review.study.problems
        found, moves = found_in(review)
        assert had <= found <= had | set(range(first, first + len(times))), (life, had, found)
        assert all(number in found for number in due if kind(number) != "move"), (life, due, found)
        last_move = max([last_move, *(number for number in due if kind(number) == "move")])
        assert max(moves, default=-1) >= last_move and len(moves) <= 1, (life, last_move, moves)
        tally.update(kills=1, edits=len(times), saved=len(due), older_than_a_second=old)
        tally.update(while_a_file_was_written=saving.value)
        lost = [at for number, at in enumerate(times, first) if number not in found and kind(number) != "move"]
        oldest_lost = max([oldest_lost, *(killed - at for at in lost)])
        tally.update(in_the_spare_folder=bool(review.study.autosave.waiting))
        had, first = found, first + len(times)
        folder.chmod(0o755)
    print(json.dumps({name: int(count) for name, count in tally.items()} | {"oldest_lost_s": round(oldest_lost, 3)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
