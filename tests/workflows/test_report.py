import csv
from datetime import date

from support import draw, opened, scanned, spot

from cystviewer.study.slides import sign
from cystviewer.workflows.reporting import write_report


def rows(review, tmp_path, day=None):
    write_report([review], tmp_path / "r.csv", day)
    return list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))


def test_only_a_reader_gives_a_slide_its_result(folder, tmp_path):
    scanned(review := opened(folder))
    review.judge(review.queue("s2"), accepted=False)
    review.judge(review.queue("s1")[:2], accepted=True)
    sign(review, "s1", "positive", patient="=cmd()")
    table = [
        [row[key] for key in ("patient", "slide", "result", "egg", "open_suggestions")]
        for row in rows(review, tmp_path)
    ]
    assert table == [["'=cmd()", "s1", "positive", "2", "1"], ["", "s2", "not signed", "0", "0"]]
    assert [row["slide"] for row in rows(review, tmp_path, date.today())] == ["s1"]
    assert rows(review, tmp_path, date(2001, 1, 1)) == []


def test_a_patients_repeat_tapes_stand_together(folder, tmp_path):
    (folder / "s3").mkdir()
    (folder / "s1/f3.png").rename(folder / "s3/f3.png")
    review = opened(folder)
    for slide, patient in (("s1", "Ann"), ("s2", "Bo"), ("s3", "Ann")):
        sign(review, slide, "unsatisfactory", patient)
    assert [row["slide"] for row in rows(review, tmp_path)] == ["s1", "s3", "s2"]


def test_the_page_stands_alone_and_text_stays_text(folder, tmp_path):
    (folder / "s1/bad.png").write_bytes(b"")
    scanned(review := opened(folder))
    draw(review, "s1/f3.png", spot(1, 1, "<script>x"))
    sign(review, "s1", "positive", note="<b>thick</b>")
    write_report([review], tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<script>" not in page and "<b>" not in page and "&lt;b&gt;thick" in page
    assert page.count("src=") == page.count('src="data:') == 1
    assert all(text in page for text in ("not a medical device", "bad.png: is empty", "20 × 20 px"))
