"""Prints each case's name, size and microseconds in PyTorch and torch.compile, timed as check.c does.

A case has `code` that makes y of its `inputs` and `weights`, or it is `minilm`, which needs transformers.
"""

import json
import multiprocessing
import os
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

ROUNDS, CALLS = 5, 20
Case = dict[str, Any]


def minilm(length: int) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    """The time does not depend on the weights, so they are random."""
    from transformers import BertConfig, BertModel

    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    model = BertModel(config, add_pooling_layer=False).eval().half().cuda()
    ids = torch.randint(1000, 30000, (1, length), device="cuda")

    def encode(ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> Any:
        return model(ids, mask.bool().expand(1, 1, length, length), types).last_hidden_state

    return encode, [ids, torch.ones_like(ids), torch.zeros_like(ids)]


def function_of(case: Case) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    if case.get("minilm"):
        return minilm(case["n"])

    def draw(shape: list[Any]) -> torch.Tensor:
        extents = [case["n"] if extent == "n" else extent for extent in shape]
        return torch.randn(extents, dtype=getattr(torch, case["dtype"]), device="cuda")

    scope: dict[str, Any] = {"torch": torch, "F": torch.nn.functional}
    scope |= {name: torch.nn.Parameter(draw(shape), False) for name, shape in case["weights"].items()}
    exec(f"def f({', '.join(case['inputs'])}):\n{textwrap.indent(case['code'], ' ')}\n return y", scope)
    inputs = [draw(shape) for shape in case["inputs"].values()]
    return scope["f"], [x.abs() + 0.1 for x in inputs] if case["positive"] else inputs


def compiled(function: Callable[..., Any]) -> Any:
    """Its choices among kernels are not kept, since the first ones are made while the GPU is shared."""
    torch.compiler.reset()
    return torch.compile(function, dynamic=False, options={"freezing": True, "autotune_local_cache": False})


def microseconds(function: Callable[..., Any], inputs: list[torch.Tensor]) -> float:
    for _ in range(2):
        function(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CALLS):
            function(*inputs)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    best = float("inf")
    for _ in range(ROUNDS):
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        best = min(best, start.elapsed_time(end) * 1000 / CALLS)
    return best


def set_up() -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False  # f32 stays f32, as in primfuse.


def fill_the_cache(case: Case) -> None:
    set_up()
    function, inputs = function_of(case)
    compiled(function)(*inputs)


def main() -> None:
    cases = json.loads(Path(sys.argv[1]).read_text())
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), 12)) as pool:
        pool.map(fill_the_cache, cases[::-1], chunksize=1)
    set_up()
    torch.backends.cudnn.benchmark = True
    for case in cases:
        function, inputs = function_of(case)
        times = microseconds(function, inputs), microseconds(compiled(function), inputs)
        print(case["name"], case["n"], *times, flush=True)


if __name__ == "__main__":
    main()
