"""Runs each page's examples in order, on the CPU, with tiny synthetic files under their names.

A `hastu` command that cannot run here still has its options checked against its --help.
"""

import functools
import gzip
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hastu._command import program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

CANNOT_RUN = re.compile(
    r"^hastu (bench|lab probe(?! --list)|lab ladder)|--device cuda|build/cuda| -- "  # need a GPU
    r"|^hastu (data fetch|serve)"  # need the network, or never end
    r"|movielen_\w+\.gin|\.parquet"  # need NVIDIA's file, or the plug-in
    r"|retail\.xlsx"  # shows a refusal
    r"|\[--"  # a synopsis
)
MOST = {"--epochs": 2, "--users": 20, "--items": 20}
ITEMS = [260, 1196, 1210, *range(1, 38)]
GIN = re.compile(r"[\w/]+Args\.\w+ = ")

# It keeps training short and on the CPU, and gives the names that fragments take for granted.
PRELUDE = """
import functools, itertools, hastu
def train(*arguments, plain=hastu.train, **options):
    return plain(*arguments, **options | {"device": "cpu", "epochs": 1})
hastu.train, hastu.load = train, functools.partial(hastu.load, device="cpu")
"""
FRAGMENT_NAMES = {
    "embeddings.md": """
import torch
batches, loss_of = torch.arange(6).view(3, 2), torch.sum
other = hastu.DynamicEmbedding(1000, 64, optimizer="adam", device="cpu")
"""
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines()
    lines = [line.removeprefix("$ ") for line in lines]
    return [shlex.split(line, comments=True) for line in lines if line.startswith("hastu ")]


def succeed(words, folder=None):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{words}\n{done.stderr}"
    return done.stdout


@functools.cache
def help_of(*names):
    return succeed([program(), *names, "--help"])


def check_or_run(words, folder):
    words = words[: words.index(">")] if ">" in words else words
    usage = help_of(*words[1 : 3 if words[1] in ("bench", "data", "lab") else 2])
    if CANNOT_RUN.search(" ".join(words)):
        for option in re.findall(r"--[a-z][\w-]*", " ".join(words).split(" -- ")[0]):
            assert re.search(rf"{option}(?![\w-])", usage), f"{words} has an unknown option"
        return
    for option, most in MOST.items():
        if option in words and words[words.index(option) + 1].isdecimal():
            place = words.index(option) + 1
            words[place] = str(min(most, int(words[place])))
    for option, value in ("--device", "cpu"), ("--epochs", "1"):
        if re.search(rf"^ +{option} ", usage, re.MULTILINE) and option not in words:
            words += [option, value]
    expanded = [sorted(folder.glob(word)) if "*" in word else [word] for word in words[1:]]
    succeed([program(), *(word for each in expanded for word in each)], folder)


def events(first_day):
    return [
        (user, ITEMS[(user + step) % 40], 1 + (user * step) % 5, 86400 * (first_day + step) + user)
        for user in range(30, 50)
        for step in range(24)
    ]


def write_logs(folder):
    def table(first_day):
        rows = "".join(f"{u},{i},{r},{t},{'FM'[u % 2]},{u}\n" for u, i, r, t in events(first_day))
        return "user,item,rating,timestamp,sex,age\n" + rows

    movielens = "".join("::".join(map(str, event)) + "\n" for event in events(11000))
    files = dict.fromkeys(["ratings.csv", "ml-1m.csv", "reviews.csv", "may.csv"], table(11000))
    files |= dict.fromkeys(["tuesday.csv", "today.csv", "newer.csv", "logs/1.csv"], table(11030))
    files |= dict.fromkeys(["ratings.dat", "tmp_data/ml-1m/ratings.dat"], movielens)
    session = '{"session": %d, "events": [{"aid": 7, "ts": 1659304800025, "type": "clicks"}]}\n'
    files["sessions.jsonl"] = session % 1 + session % 2
    shelves = "".join(
        f"{i},Thing no. {i},{'toys' if i % 2 else 'home'},{i % 40}.5\n" for i in ITEMS
    )
    files["items.csv"] = files["products.csv"] = "item,title,shelf,price\n" + shelves
    files["new-items.csv"] = "item,shelf\nkite,toys\n"
    shop = (f"{u},{i},{t},{'view' if r < 4 else 'purchase'}\n" for u, i, r, t in events(11000))
    files["shop.csv"] = "user,item,time,event\n" + "".join(shop)
    files["u.data"] = movielens.replace("::", "\t")
    files["tmp_data/ml-1m/users.dat"] = "".join(f"{u}::F::1::10::48067\n" for u in range(30, 50))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "june.csv.gz").write_bytes(gzip.compress(table(11030).encode()))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    write_logs(folder)
    check_or_run(["hastu", "train", "--data", "ratings.csv", "--out", "trained"], folder)
    for name in "configs", "docs":
        (folder / name).symlink_to(ROOT / name)
    for name, saved in {  # of the commands that need a GPU
        "probe.json": "probe.json",
        "ladder.json": "ladder.json",
        "bench.json": "attention.json",
        "run.csv": "fp8-profile.csv",
    }.items():
        (folder / name).symlink_to(ROOT / f"docs/lab/h100-{saved}")
    return folder


@pytest.fixture
def folder(page, stand_ins, tmp_path):
    """A run that the page reads before it writes it is already there."""
    shutil.copytree(stand_ins, tmp_path, symlinks=True, dirs_exist_ok=True)
    text = "".join(blocks(page, "sh", "console", "python"))
    first_uses = reversed(re.findall(r'(--out |train\([^)\n]*")?(runs/\w+)', text))
    for name, is_written in {name: written for written, name in first_uses}.items():
        if not is_written:
            shutil.copytree(stand_ins / "trained", tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != "tutorial.md"], ids=lambda page: page.name
)
def test_examples(page, folder):
    for words in commands(page):
        check_or_run(words, folder)

    programs = []
    for text in blocks(page, "python", "gin"):
        if GIN.match(text):
            (folder / "example.gin").write_text(text)
            succeed([program(), "config", "example.gin"], folder)
        elif "tensorboardX" in text and not importlib.util.find_spec("tensorboardX"):
            continue
        elif "distributed" not in text:  # that needs a launcher
            programs.append(text.replace('"cuda"', '"cpu"').replace(".cuda()", ".cpu()"))
    if programs:
        script = "".join([PRELUDE, FRAGMENT_NAMES.get(page.name, ""), *programs])
        succeed([sys.executable, "-c", script], folder)
        if "tensorboardX" in script:
            assert b"final/loss" in next(folder.glob("boards/*/events.*")).read_bytes()


def test_the_quick_start_is_found():
    assert {"train", "recommend"} <= {words[1] for words in commands(ROOT / "README.md")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!\w+:)([^)#\s]+)", page.read_text()):
        assert (page.parent / target).exists(), target
