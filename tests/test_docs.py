"""Every page's links, commands and examples.

A page's `sh` and `python` blocks run in order, in a folder with the inputs of `workplace`. A command that takes
minutes, needs a cluster or never ends is checked against the command line instead, and so is each block under
`<!-- not run: the reason -->`.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import scans
import typer
from markdown_it import MarkdownIt

from cystviewer import load_model, open_image
from cystviewer.cli.inputs import settings_in
from cystviewer.cli.main import app, command_first, main
from cystviewer.formats.volumes import nrrd_bytes
from cystviewer.models import Context
from cystviewer.models.registry import model_names
from cystviewer.workflows.demo import make_demo

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = typer.main.get_command(app).commands
PLACEHOLDERS = {"STUDY": "study", "DATA": "study"}


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def spans(page, *kinds):
    return [span for token in tokens(page) for span in token.children or () if span.type in kinds]


def blocks(page):
    """Each one's language and text, and whether it is to run."""
    found = tokens(page)
    return [
        (token.info, token.content, not re.match(r"<!-- not run: \w", before.content))
        for before, token in pairwise(found)
        if token.type == "fence" and token.info in ("sh", "bash", "console", "python")
    ]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[at + 1] for at, token in enumerate(found) if token.type == "heading_open"]
    texts = ("".join(span.content for span in title.children) for title in titles)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.relative_to(ROOT).as_posix() for page in pages])


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in (span.attrGet("href") or span.attrGet("src") for span in spans(page, "link_open", "image")):
        if not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
                broken.append(link)
    assert not broken


def test_each_page_is_linked_from_another():
    links = ((page, urlsplit(span.attrGet("href")).path) for page in PAGES for span in spans(page, "link_open"))
    linked = {(page.parent / path).resolve() for page, path in links if path}
    assert not [page.name for page in ROOT.glob("docs/**/*.md") if page.resolve() not in linked]


@each(PAGES)
def test_the_text_names_real_commands_and_options(page):
    for span in spans(page, "code_inline"):
        if found := re.match(r"cystviewer (?!--)([a-z]*)(.*)", span.content):
            known = {name for one in COMMANDS[found[1] or "open"].params for name in (*one.opts, *one.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", found[2])) <= known | {"--help"}, span.content


def test_the_reference_has_every_command_and_option():
    text = (ROOT / "docs/scripting.md").read_text("utf-8")
    assert not [name for name in COMMANDS if name != "open" and f"`cystviewer {name}" not in text]
    options = (one.secondary_opts or one.opts for command in COMMANDS.values() for one in command.params)
    assert not [name for name, *_ in options if name.startswith("--") and not re.search(rf"{name}\b", text)]


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CYSTVIEWER_HOME", str(tmp_path_factory.mktemp("home")))
        make_demo(folder / "study", Context())
    scans.write_series(folder / "CT", scans.noise())
    image = open_image(folder / "CT")
    (folder / "image.nrrd").write_bytes(nrrd_bytes(image.pixels[..., 0], image))
    (folder / "mask.nrrd").write_bytes(nrrd_bytes(scans.ball(image.shape[:3], (3, 12, 16), 4).view(np.uint8), image))
    (folder / "list.csv").write_text("Image,Mask\nimage.nrrd,mask.nrrd\n", "utf-8")
    (folder / "my.yaml").write_text("setting:\n  binWidth: 10\n", "utf-8")
    return folder


@each([page for page in PAGES if blocks(page)])
def test_the_blocks_run(page, workplace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workplace, tmp_path / "here"))
    names, not_made = {}, set()
    for language, text, runs in blocks(page):
        if language == "python":
            code = compile(text, page.name, "exec")
            if runs:
                exec(code, names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            words = [PLACEHOLDERS.get(word, word) for word in shlex.split(line, comments=True)]
            words = words[next((at for at, word in enumerate(words) if not re.match(r"\$$|\w+=", word)), 0) :]
            if words and Path(words[0]).name == "cystviewer":
                follow(words[1:], runs, not_made)
            elif words:
                check_other_program(Path(words[0]).name, words[1:])


def follow(arguments, runs, not_made):
    """`not_made` gathers what the commands that did not run would have written."""
    name, *rest = command_first(arguments)
    if name in COMMANDS and "--help" not in rest:
        given = COMMANDS[name].make_context(name, rest).params
        if given.get("model") in model_names():
            check_settings(name, load_model(given["model"]), settings_in(given["settings"] or []))
        runs &= name not in ("open", "shortcut", "train", "compare")
        runs &= not (given.get("watch") or given.get("scheduler"))
        runs &= not_made.isdisjoint(word.partition("/")[0] for word in arguments)
        if not runs and given.get("out"):
            not_made.add(str(given["out"]))
    if runs:
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*arguments, *["--no-window"] * (name == "demo")])


def check_settings(command, model, settings):
    if command == "run":
        model.settings_and_answers(settings)
    else:
        (model.model.training_settings if command == "train" else model.model.comparison_settings).checked(settings)


def check_other_program(program, arguments):
    if program == "make":
        targets = re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text("utf-8"))[1].split()
        assert {word for word in arguments if "=" not in word} <= set(targets)
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
        named = re.findall(r"\.\[(.*?)]", " ".join(arguments))
        assert {extra for some in named for extra in some.split(",")} <= set(extras)
        assert all((ROOT / word).exists() for word in arguments if word.startswith("./"))
    elif program == "python" and arguments[0] == "-m" and arguments[1].startswith("benchmarks"):
        if arguments[1] == "benchmarks":
            usage = subprocess.check_output([sys.executable, "-m", "benchmarks", "--help"], cwd=ROOT, encoding="utf-8")
            assert set(arguments[2:]) <= set(re.findall(r"[\w-]+", re.sub(r"-\n *", "-", usage)))
        else:
            assert (ROOT / f"{arguments[1].replace('.', '/')}.py").exists()
    elif program == "python" and arguments[0].endswith(".py"):
        assert (ROOT / arguments[0]).exists()
