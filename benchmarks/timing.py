"""Timing that is fair between candidates."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from statistics import median

import torch


def time_together(candidates: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Median seconds. The candidates take turns, so that a change in the machine's load meets them all."""
    samples: dict[str, list[float]] = {name: [] for name in candidates}
    for _ in range(repeats + 1):
        for name, run in candidates.items():
            start = time.perf_counter()
            run()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            samples[name].append(time.perf_counter() - start)
    return {name: median(seconds[1:]) for name, seconds in samples.items()}


def report(work: str, seconds: Mapping[str, float]) -> None:
    """One line, with each time also as a multiple of the first."""
    first = next(iter(seconds.values()))
    print(f"{work}: " + ", ".join(f"{name} {1000 * s:,.1f} ms ({s / first:.2f}x)" for name, s in seconds.items()))


def command(*arguments: object) -> None:
    """Run `hf-pose3d` as a user would."""
    subprocess.run([sys.executable, "-m", "hf_pose3d_cli", *map(str, arguments)], check=True, capture_output=True)
