"""Runs every GPU test and benchmark of a build, and writes one JSON file of their results.

Tests share the GPU, and whatever is timed has it alone. bench/README.md describes the file.
"""

import argparse
import datetime
import fnmatch
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
GPU_TESTS = "--gtest_filter=*/cuda*:*/sm80*:*/sm90*:*Gpu*"
TIMED_TESTS = ("bench_test", "lab_test")
SHARDS = {"attention_test": 4, "train_test": 2}

LONG_SEQUENCES = (
    "--set events/FeatureArgs.max_sequence_length=8191 "
    "--set NetworkArgs.recompute_input_layernorm=True --set NetworkArgs.recompute_input_silu=True"
)
SEMI_LOCAL = (
    "--set events/FeatureArgs.max_sequence_length=8191 --set NetworkArgs.actions=sum "
    "--set NetworkArgs.attention_window=256 --set NetworkArgs.attention_prefix=256 "
    "--set BenchmarkDatasetArgs.max_num_candidates=1 --set RankingArgs.loss_on_history=False"
)
DLRM_SIZES = (
    "--layers 5 --width 512 --heads 4 --head-dim 128 --history 7008 --cached 6880 --candidates 2048"
)
MOVIELENS_CONFIGS = ("ml-1m", "ml-1m-large", "ml-1m-best", "ml-1m-ranking")
WIDE_HEADS = "full_4k_d128,full_1k_d256,full_4k_d256,skewed_8k_d256"
STEP = "bench train configs/ml-1m.gin --set NetworkArgs.kv_channels=64"
FULL_STEP = (
    f"{STEP} --set NetworkArgs.hidden_size=256 --set NetworkArgs.num_attention_heads=4 "
    "--set RetrievalArgs.loss=full_softmax"
)
SAMPLED_STEP = (
    f"{STEP} --set NetworkArgs.hidden_size=128 --set NetworkArgs.num_attention_heads=2 "
    "--set RetrievalArgs.negatives_from=mixed --set RetrievalArgs.num_negatives=4096 --steps 100"
)
COMMANDS = {
    "train/fixed": "bench train fixed",
    "train/zipf": "bench train zipf --steps 20",
    "train/16k": f"bench train --steps 2 {LONG_SEQUENCES}",
    "train/fp8": "bench train fixed --set NetworkArgs.fp8=True",
    "train/semi-local": f"bench train --steps 2 {SEMI_LOCAL}",
    "attention/bf16": "bench attention",
    "attention/variants": "bench attention --variants",
    "attention/no-scratch": f"bench attention --scratch-mib 0 --only {WIDE_HEADS}",
    "attention/e4m3": "bench attention --dtype e4m3",
    "attention/sm80": "bench attention --kernel sm80",
    "loss/full": "bench loss --rows 4736 --items 10000,100000,1000000",
    "catalogue/full-100k": f"{FULL_STEP} --catalogue 100000",
    "catalogue/full-1m": f"{FULL_STEP} --catalogue 1000000",
    "catalogue/sampled-10k": f"{SAMPLED_STEP} --catalogue 10000",
    "catalogue/sampled-1m": f"{SAMPLED_STEP} --catalogue 1000000",
    "catalogue/sampled-10m": f"{SAMPLED_STEP} --catalogue 10000000",
    "search/1m": "bench search --items 1000000 --top 100,4096 --allowed 1,0.01 --ranked 4096",
    "search/10m": "bench search --items 10000000",
    "search/100m": "bench search --items 100000000 --checked 0",
    "search/served-1m": "bench search --served --items 1000000 --top 10 --allowed 1,0.01",
    "search/served-100m": "bench search --served --items 100000000",
    "embedding/sgd": "bench embedding",
    "embedding/adam": "bench embedding --optimizer adam",
    "embedding/evicting": "bench embedding --ids 1000000000",
    "embedding/host": "bench embedding --gpu-mib 2048",
    "serve/ranking": "bench serve",
    "serve/fp8": "bench serve --fp8",
    "serve/dlrm": f"bench serve {DLRM_SIZES}",
    "lab/probe": "lab probe",
    "lab/ladder": "lab ladder",
}


def count_tests(_: str, scratch: Path) -> dict[str, Any]:
    """GoogleTest and pytest both write JUnit's format."""
    outcomes: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    for case in ElementTree.parse(scratch / "tests.xml").iter("testcase"):
        marks = {child.tag for child in case} | {case.get("result", "")}
        outcome = "skipped" if marks & {"skipped", "suppressed"} else "passed"
        outcome = "failed" if marks & {"failure", "error"} else outcome
        outcomes[outcome].append(f"{case.get('classname')}.{case.get('name')}")
    return {**outcomes, "passed": len(outcomes["passed"])}


def summarise_run(output: str, _: Path) -> dict[str, Any]:
    """metrics.json, with medians in place of its history. The first epoch captures the graphs."""
    metrics = json.loads(output)
    epochs = metrics.pop("history")[1:]
    for name in "train_seconds", "eval_seconds":
        times = [epoch[name] for epoch in epochs if epoch.get(name)]
        metrics[f"median_{name}"] = statistics.median(times) if times else None
    return dict(metrics)


@dataclass
class Job:
    name: str
    command: list[str]  # "{scratch}" stands for a folder of its own
    read: Callable[[str, Path], object] = lambda output, _: json.loads(output)
    alone: bool = True
    environment: dict[str, str] = field(default_factory=dict)
    lacks: str | None = None  # why it cannot run


def test_jobs(folder: Path) -> Iterator[Job]:
    programs = sorted([*folder.glob("*_test"), *folder.glob("tests/*_test")])
    if not programs:
        yield Job("test/c++", [], lacks=f"{folder} has no test programs")
    for program in programs:
        command = [str(program), GPU_TESTS, "--gtest_output=xml:{scratch}/tests.xml"]
        shards = SHARDS.get(program.name, 1)
        for shard in range(shards):
            name = f"test/{program.name}" + (f"/{shard + 1}" if shards > 1 else "")
            share = {"GTEST_TOTAL_SHARDS": str(shards), "GTEST_SHARD_INDEX": str(shard)}
            yield Job(name, command, count_tests, program.name in TIMED_TESTS, share)
    # CTest knows how this build's MPI starts its ranks.
    command = ["ctest", "--test-dir", str(folder), "-R", "^OnRanks$", "--output-on-failure"]
    lacks = None if (folder / "CTestTestfile.cmake").exists() else f"{folder} is not a build"
    command += ["--no-tests=error", "--output-junit", "{scratch}/tests.xml"]
    yield Job("test/ranks", command, count_tests, False, lacks=lacks)


def python_jobs(folder: Path) -> Iterator[Job]:
    package = {"PYTHONPATH": str(folder / "python")}
    lacks = None if (folder / "python/hastu").is_dir() else f"{folder} has no python/hastu"
    pytest = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--junitxml={scratch}/tests.xml"]
    for file in sorted(ROOT.glob("tests/python/test_*.py")):
        command = [*pytest, str(file.relative_to(ROOT))]
        yield Job(f"test/python/{file.stem}", command, count_tests, False, package, lacks)
    for name in "layer", "overhead":
        command = [sys.executable, f"bench/torch_{name}.py", "--json"]
        yield Job(f"torch/{name}", command, environment=package, lacks=lacks)


def command_jobs(hastu: str, movielens: Path | None) -> Iterator[Job]:
    for name, words in COMMANDS.items():
        yield Job(name, [hastu, *words.split(), "--json"])
    lacks = None if movielens else "no --ml-1m"
    runs = {name: f"configs/{name}.gin" for name in MOVIELENS_CONFIGS}
    runs["shuffled-labels"] = "configs/ml-1m-ranking.gin --set DatasetArgs.shuffle_labels=True"
    for name, words in runs.items():
        command = [hastu, "train", *words.split(), "--data", str(movielens)]
        command += ["--out", "{scratch}/run", "--json"]
        yield Job(f"quality/{name}", command, summarise_run, lacks=lacks)


def run(job: Job, timeout: float) -> dict[str, Any]:
    record: dict[str, Any] = {"command": shlex.join(job.command)}
    if job.lacks:
        return record | {"status": "skipped", "reason": job.lacks}
    # Tests compare with the CPU, and threads that spin on shared cores are very slow.
    threads = {} if job.alone else {"OMP_NUM_THREADS": "2"}
    with tempfile.TemporaryDirectory() as folder:
        scratch, start = Path(folder), time.monotonic()
        # Not pipes, which a stopped job's own children could hold open.
        with (scratch / "out").open("wb") as out, (scratch / "err").open("wb") as err:
            try:
                code = subprocess.run(
                    [word.replace("{scratch}", folder) for word in job.command],
                    cwd=ROOT,
                    env=os.environ | threads | job.environment,
                    stdout=out,
                    stderr=err,
                    timeout=timeout,
                ).returncode
                no_gpu_test_in_file = code == 5 and "pytest" in job.command
                status = "passed" if code == 0 or no_gpu_test_in_file else "failed"
            except subprocess.TimeoutExpired:
                status = "timeout"
            except OSError as error:
                return record | {"status": "failed", "output": str(error)}
        record |= {"status": status, "seconds": round(time.monotonic() - start, 1)}
        output, notes = ((scratch / name).read_text(errors="replace") for name in ("out", "err"))
        try:
            record["result"] = job.read(output, scratch)
        except (OSError, ValueError, KeyError, ElementTree.ParseError) as error:
            record["status"] = "failed" if status == "passed" else status
            notes += f"\nits result cannot be read: {error!r}"
    if record["status"] != "passed":
        record["output"] = output[-3000:] + notes[-3000:]
    return record


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="a CUDA build's folder, or a copy of its programs")
    add("--out", type=Path, default=Path("gpu-suite.json"), help="rewritten after each job")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="as in 'train/*'")
    add("--skip", nargs="+", default=[], metavar="PATTERN")
    add("--list", action="store_true", help="only print the jobs")
    add("--jobs", type=int, default=6, help="test programs at once")
    add("--timeout", type=float, default=180, help="seconds for each job")
    add("--ml-1m", type=Path, metavar="LOG", help="MovieLens-1M, for the jobs quality/*")
    return parser.parse_args()


def chosen_jobs(options: argparse.Namespace) -> list[Job]:
    def matches(job: Job, patterns: list[str]) -> bool:
        return any(fnmatch.fnmatch(job.name, pattern) for pattern in patterns)

    folder, movielens = options.folder.resolve(), options.ml_1m and options.ml_1m.resolve()
    jobs = [*test_jobs(folder), *command_jobs(f"{folder}/hastu", movielens), *python_jobs(folder)]
    for pattern in options.only:
        if not any(matches(job, [pattern]) for job in jobs):
            sys.exit(f"--only {pattern} matches no job; --list prints them")
    return [job for job in jobs if matches(job, options.only) and not matches(job, options.skip)]


def main() -> None:
    options = parse_arguments()
    jobs = chosen_jobs(options)
    if options.list:
        print(*(f"{job.name:40} {job.lacks or shlex.join(job.command)}" for job in jobs), sep="\n")
        return

    # Without a GPU every test would skip itself, and pass.
    doctor = run(Job("doctor", [f"{options.folder.resolve()}/hastu", "doctor", "--json"]), 60)
    if doctor["status"] != "passed" or not doctor["result"]["kernel"]:
        sys.exit(f"`hastu doctor` finds no usable GPU: {doctor.get('output') or doctor['result']}")
    commit = run(Job("", ["git", "describe", "--always", "--dirty"], lambda text, _: text), 60)
    records: dict[str, dict[str, Any]] = {job.name: {"status": "not run"} for job in jobs}
    results = {
        "format": "hastu-gpu-suite",
        "version": 1,
        "date": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "commit": commit.get("result", "").strip() or None,
        "machine": doctor["result"],
        "jobs": records,
    }

    def add(job: Job, record: dict[str, Any]) -> None:
        command = record["command"].replace(str(options.folder.resolve()), "{build}")
        if options.ml_1m:
            command = command.replace(str(options.ml_1m.resolve()), "{ml-1m}")
        records[job.name] = record | {"command": command.replace(sys.executable, "python3")}
        print(f"{record['status']:8} {record.get('seconds', 0):6.1f} s  {job.name}", flush=True)
        if "output" in record:
            print(record["output"][-1500:], flush=True)
        partial = options.out.with_name(options.out.name + ".partial")
        partial.write_text(json.dumps(results, indent=1) + "\n")
        partial.replace(options.out)

    pool = ThreadPoolExecutor(options.jobs)
    try:
        shared = {pool.submit(run, job, options.timeout): job for job in jobs if not job.alone}
        for future in as_completed(shared):
            add(shared[future], future.result())
    finally:
        pool.shutdown(cancel_futures=True)
    for job in jobs:
        if job.alone:
            add(job, run(job, options.timeout))
    if failed := [
        name for name, each in records.items() if each["status"] in ("failed", "timeout")
    ]:
        sys.exit(f"failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
