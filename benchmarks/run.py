"""Time every feature through the command line and the library, then run the comparisons with peers.

    python benchmarks/run.py                          # everything
    python benchmarks/run.py fit lens --scales 1      # some features, at their usual size only
    python benchmarks/run.py --no-peers

It prints a Markdown table of wall-clock seconds. Each figure comes from a fresh process, with lactea's
bytecode compiled as an installed package's is.

    First run      the command with --json, and an empty compilation cache
    Warm           the same again, with the cache that the first run filled
    With figures   the same again with --out, which draws the figures and saves the result
    Python, first  importing lactea and one call, with no compilation cache, as in a new notebook
    Python, again  a second call in that process
    Its figures    saving that result, with figures
    Peak MB        the largest resident memory of those processes

The features and their inputs are in features.py. Every other script here compares one feature with its peers.
"""

import argparse
import compileall
import json
import multiprocessing
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from features import FEATURES

import lactea

HERE = Path(__file__).parent
PEER_SCRIPTS = {path.stem: path for path in sorted(HERE.glob("*.py")) if path.stem not in ("run", "features")}
HEADINGS = (
    *("Feature", "Size", "First run", "Warm", "With figures"),
    *("Python, first", "Python, again", "Its figures", "Peak MB"),
)
LIBRARY_TIMER = """
import json, time
marks = [time.perf_counter()]
import lactea
for step in (lambda: {call}, lambda: {call}, lambda: result.save("from-python")):
    result = step()
    marks.append(time.perf_counter())
print(json.dumps([after - before for before, after in zip(marks, marks[1:])]))
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    stdout: str
    converged: bool


def timed(arguments, folder, limit):
    """Run Python with these arguments, and measure that one process."""
    environment = dict(os.environ)
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    if arguments[0] == "-m":
        environment["JAX_COMPILATION_CACHE_DIR"] = str(folder / "cache")
    with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=stdout, stderr=stderr
        )
        watchdog = threading.Timer(limit, process.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        watchdog.cancel()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):
        last_words = (folder / "stderr").read_text().strip().rpartition("\n")[2]
        raise RuntimeError(f"over {limit:g} s" if seconds >= limit else last_words[:200])
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    with (folder / "stdout").open() as stdout:
        return Timing(seconds, megabytes, stdout.read(1000), process.returncode == 0)


def prepare(name, folder, scale):
    os.chdir(folder)
    return FEATURES[name](scale)


def measure(name, scale, limit):
    """One row of the table, or None if the feature has only one size."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child's peak memory starts from its parent's, so inputs are made in a process of their own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            case = pool.submit(prepare, name, folder, scale).result()
        if case is None:
            return None
        command = ["-m", "lactea", *case.command.split()]
        try:
            runs = [timed([*command, "--json"], folder, limit) for _ in range(2)]
            runs.append(timed([*command, "--out", "from-shell"], folder, limit))
            library = timed(["-c", LIBRARY_TIMER.format(call=case.call)], folder, 2 * limit)
        except RuntimeError as error:
            return [name, case.size, f"failed: {error}", *[""] * (len(HEADINGS) - 3)]
    seconds = [run.seconds for run in runs] + json.loads(library.stdout)
    size = case.size + ("" if runs[0].converged else " (not converged)")
    peak = max(run.megabytes for run in (*runs, library))
    return [name, size, *(f"{each:.2f}" if each < 10 else f"{each:.0f}" for each in seconds), f"{peak:.0f}"]


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table(names, scales, limit):
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(f"lactea {lactea.__version__}, Python {platform.python_version()}, {machine}")
    with tempfile.TemporaryDirectory() as scratch:
        best = min(timed(["-m", "lactea", "--help"], Path(scratch), limit).seconds for _ in range(5))
    print(f"\n`lactea --help` takes {best:.2f} s, at best of five.\n")
    print_row(HEADINGS)
    print_row(["---"] * 2 + ["--:"] * (len(HEADINGS) - 2))
    for name in names:
        for scale in scales:
            if row := measure(name, scale, limit):
                print_row(row)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    known = list(FEATURES | PEER_SCRIPTS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the usual size")
    parser.add_argument("--no-peers", action="store_true", help="print only the table")
    parser.add_argument("--limit", type=float, default=900, help="seconds after which to stop a command")
    options = parser.parse_args()
    names = options.names or known
    if unknown := set(names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}; choose from {', '.join(known)}")

    compileall.compile_dir(Path(lactea.__file__).parent, quiet=1)
    if features := [name for name in names if name in FEATURES]:
        print_table(features, options.scales, options.limit)
    for name in names:
        if name in PEER_SCRIPTS and not options.no_peers:
            print(f"\n## benchmarks/{name}.py\n", flush=True)
            subprocess.run([sys.executable, PEER_SCRIPTS[name]], check=False)


if __name__ == "__main__":
    main()
