"""Checks and times the engines, in alternating rounds so that the machine's drift hits all alike."""

import contextlib
import functools
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from .engines import ENGINES, INFERENCE_ONLY, Case, reference
from .results import Row
from .workloads import Workload

ROUNDS, ROUND_SECONDS = 7, 0.05
EMPTY = Case(Workload("empty", "", {"x": ("n",)}, "y = Neg(x)", "y = -x", "y = -x", (2,)), 2)


def confine(threads: int) -> None:
    """Holds this process and its children to `threads` cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ |= {"PRIMFUSE_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu"}
    # Engines that allocate their outputs should not pay for fresh pages on every call.
    os.environ |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 33), "MALLOC_ARENA_MAX": "1"}


def agrees(got: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    exact = expected.astype(np.float64)
    return got.shape == exact.shape and bool(np.linalg.norm(got - exact) <= tolerance * np.linalg.norm(exact))


def one_round(call: Callable[[], object]) -> float:
    samples: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(samples) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def best_rounds(rounds: Mapping[str, Callable[[], float]], pause: float) -> dict[str, float]:
    """Each engine's best round. The pause lets the previous engine's spinning threads fall asleep."""
    best = dict.fromkeys(rounds, float("inf"))
    for _ in range(ROUNDS):
        for engine, run in rounds.items():
            time.sleep(pause)
            best[engine] = min(best[engine], run())
    return best


def _serve(engine: str, pipe: Connection) -> None:
    """Answers a case with its result or an error's text, and None with one round of the last case."""
    call: Callable[[], object] = object
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            if (case := pipe.recv()) is None:
                pipe.send(one_round(call))
                continue
            try:
                call, result = ENGINES[engine](case)
                pipe.send(result())
            except Exception as error:
                pipe.send(f"{type(error).__name__}: {error}"[:300])


class Workers:
    """One process for each engine, so that they share neither thread pools nor heaps."""

    def __init__(self, engines: list[str]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipes: dict[str, Connection] = {}
        for engine in engines:
            self._pipes[engine], theirs = context.Pipe()
            context.Process(target=_serve, args=(engine, theirs), daemon=True).start()
            theirs.close()
        empty = self._gross(EMPTY)
        if empty.errors:
            raise RuntimeError("; ".join(f"{e} does not run: {why}" for e, why in empty.errors.items()))
        self._overhead = empty.seconds

    def measure(self, case: Case) -> Row:
        """Times less each engine's cost of an empty call, which may take off three quarters at most."""
        row = self._gross(case)
        row.seconds = {e: max(t - self._overhead[e], t / 4) for e, t in row.seconds.items()}
        return row

    def _ask(self, engine: str, case: Case | None) -> Any:
        try:
            self._pipes[engine].send(case)
            return self._pipes[engine].recv()
        except (EOFError, OSError) as error:
            raise RuntimeError(f"the process of {engine} died") from error

    def _gross(self, case: Case) -> Row:
        row, expected = Row(case.work.group, f"{case.work.name} n={case.n}"), reference(case)
        engines = [e for e in self._pipes if not (case.work.trains and e in INFERENCE_ONLY)]
        tolerance = 1e-3 if case.work.dtype == "float16" else 2e-5
        for engine in engines:
            got = self._ask(engine, case)
            if isinstance(got, str):
                row.errors[engine] = got
            elif not all(agrees(*pair, tolerance) for pair in zip(got, expected, strict=True)):
                row.errors[engine] = "wrong result"
        right = [engine for engine in engines if engine not in row.errors]
        row.seconds = best_rounds({e: functools.partial(self._ask, e, None) for e in right}, pause=0.05)
        return row
