"""Runs clang-tidy on source files, except those that have passed before as they are now.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER FILE...

A pass is remembered under a hash of the tool's version, its settings, the compiler's flags and
every file that the compiler reads. So a change is checked with all that includes it, and with an
empty cache everything is. clang-tidy takes seconds to start on a file, so it is given the build's
joined files.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"

USING_OR_ALIAS = re.compile(r"^(?:using [\w:]+::(\w+);|namespace (\w+) =)", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    file: str
    flags: tuple[str, ...]


def units_of(build: Path, wanted: set[str]) -> list[Unit]:
    """What to run clang-tidy on to cover the `wanted` source files, largest first."""
    sizes: dict[Unit, int] = {}
    left = set(wanted)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file, words = entry["file"], shlex.split(entry["command"])
        is_joined = file.endswith(".cxx")
        sources = re.findall(r'#include "(.*)"', Path(file).read_text()) if is_joined else [file]
        if left.intersection(sources):
            left.difference_update(sources)
            flags = tuple(words[1 : words.index("-o")])
            sizes[Unit(file, flags)] = sum(map(os.path.getsize, sources))
    if left:
        sys.exit(f"error: {build} does not compile {', '.join(sorted(left))}")
    return sorted(sizes, key=lambda unit: -sizes[unit])


def unused_names(file: str) -> list[str]:
    """The file's idle using-declarations and aliases, which clang-tidy misses in a joined file."""
    code = re.sub(r"^\s*//.*", "", Path(file).read_text(), flags=re.MULTILINE)
    names = [using or alias for using, alias in USING_OR_ALIAS.findall(code)]
    rest = USING_OR_ALIAS.sub("", code)
    return [name for name in names if not re.search(rf"(?<![\w:.]){name}\b", rest)]


class Tidy:
    def __init__(self, cache: Path) -> None:
        self.cache = cache
        about = subprocess.check_output(["clang-tidy", "--version"], text=True)
        self.version = re.findall(r"version (\S+)", about)[0]
        self.compiler = "clang++-" + self.version.split(".")[0]

    def key(self, unit: Unit) -> str:
        # The text of the file and of all its headers, with their comments and macros.
        command = [self.compiler, *unit.flags, "-E", "-frewrite-includes", "-w", unit.file]
        text = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        text += f"{self.version} {unit} {CONFIG.read_text()}".encode()
        return hashlib.sha256(text.replace(bytes(ROOT), b"")).hexdigest()

    def check(self, unit: Unit) -> str:
        mark = self.cache / self.key(unit)
        if mark.exists():
            return "unchanged"
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", unit.file]
        result = subprocess.run([*command, "--", *unit.flags], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return "failed"
        mark.touch()
        return "passed"


def main() -> None:
    build, cache = map(Path, sys.argv[1:3])
    cache.mkdir(parents=True, exist_ok=True)
    files = sys.argv[3:]
    unused = [f"{file}: error: {name} is unused" for file in files for name in unused_names(file)]
    units = units_of(build, {str(Path(file).resolve()) for file in files})
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))) as pool:
        outcomes = list(pool.map(Tidy(cache).check, units))
    counts = (f"{outcomes.count(word)} {word}" for word in ("passed", "unchanged", "failed"))
    print(*unused, "clang-tidy: " + ", ".join(counts), sep="\n")
    sys.exit(bool(unused) or "failed" in outcomes)


if __name__ == "__main__":
    main()
