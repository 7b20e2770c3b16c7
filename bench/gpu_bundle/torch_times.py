"""Prints the name of each case and torch.compile's microseconds for it, timed as check.c does."""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any

import torch

ROUNDS, CALLS = 5, 20


def microseconds(case: dict[str, Any]) -> float:
    scope = {"torch": torch, "F": torch.nn.functional}
    body = textwrap.indent(case["code"] + "\nreturn y", "    ")
    exec(f"def f({', '.join(case['shapes'])}):\n{body}", scope)
    compiled = torch.compile(scope["f"], dynamic=False)
    dtype = getattr(torch, case["dtype"])
    inputs = [torch.rand(shape, dtype=dtype, device="cuda") + 0.1 for shape in case["shapes"].values()]
    compiled(*inputs)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    best = float("inf")
    for _ in range(ROUNDS):
        start.record()
        for _ in range(CALLS):
            compiled(*inputs)
        end.record()
        end.synchronize()
        best = min(best, start.elapsed_time(end) * 1000 / CALLS)
    return best


if __name__ == "__main__":
    for each in json.loads(Path(sys.argv[1]).read_text()):
        print(each["name"], microseconds(each), flush=True)
