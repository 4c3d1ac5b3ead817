"""Times the Python package against plain Python, conversion included, and prints rows of a Markdown table.

python benches/python/speed.py LOG
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import sidelog

RUNS = 9


def median_ms(work: Callable[[], object]) -> float:
    """The median of `RUNS` runs after one to warm up. Freeing the result is not timed."""
    samples = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        result = work()
        samples.append((time.perf_counter() - start) * 1e3)
        del result
    return statistics.median(samples[1:])


def report(measure: str, unit: str, ours: float, baseline_name: str, baseline: float, faster: int = 0) -> None:
    def figure(value: float) -> str:
        return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"

    ratio, target = f"{ours / baseline:.2f}x", ""
    if faster:
        ratio = f"{baseline / ours:.1f}x faster"
        target = f"{faster}x: {'met' if baseline / ours >= faster else '**missed**'}"
    print(f"| {measure} | {figure(ours)} | {figure(baseline)}, {baseline_name} | {ratio} | {target} |")


def open_and_fork(path: Path) -> None:
    def fork() -> object:
        with sidelog.Log(path) as log:
            return log.fork()

    def parse() -> object:
        with path.open(encoding="utf-8") as lines:
            return [json.loads(line) for line in lines]

    measure = f"Python: open and fork a {path.stat().st_size / 1e6:.0f} MB log"
    report(measure, "ms", median_ms(fork), "`json.loads` of each line", median_ms(parse), faster=5)


def fork_events_held_in_python(path: Path) -> None:
    with sidelog.Log(path) as log:
        events = log.events()
        copy = ("copying each event", median_ms(lambda: [dict(event) for event in events]))
        report(f"Python: `Log.fork` of {len(events):,} events", "ms", median_ms(log.fork), *copy, faster=20)
    report("Python: `fork_events` of them as a list", "ms", median_ms(lambda: sidelog.fork_events(events)), *copy, 1)
    report(
        "Python: `build_inheritance` of those events", "ms", median_ms(lambda: sidelog.build_inheritance(events)), *copy
    )


def one_small_call() -> None:
    event, calls = {"t": "chunk", "text": "a few words "}, range(1000)
    with sidelog.Bus() as bus:
        ours = median_ms(lambda: [bus.emit(event) for _ in calls])
    report("Python: one `Bus.emit`", "µs", ours, "`json.dumps`", median_ms(lambda: [json.dumps(event) for _ in calls]))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: speed.py SETTLED_LOG CHUNKY_LOG")
    open_and_fork(Path(sys.argv[1]))
    fork_events_held_in_python(Path(sys.argv[2]))
    one_small_call()
