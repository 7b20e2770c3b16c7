"""Writes primfuse/ops.py: a typed function for each rule that `primfuse ops` lists.

usage: write_ops.py PRIMFUSE OUTPUT SOURCE...

A function's docstring has the rule's signature, and the comment of the C++ function of its name.
"""

import keyword
import re
import subprocess
import sys
from pathlib import Path

HEADER = """\
# Written from the registry of rules when primfuse is built.
# mypy: disable-error-code="empty-body"
from __future__ import annotations

from collections.abc import Sequence

from ._tracing import Dim, DType, Results, Tensor, TensorLike, op
"""
TYPES = {
    "Tensor": "TensorLike",
    "Tensor|number": "TensorLike",
    "dim": "Dim",
    "dtype": "DType",
    "number": "float",
    "real": "float",
    "string": "str",
    "int": "int",
    "bool": "bool",
}
PARAMETER = re.compile(r'(\w+): ([^ ,]+)(?: = (\[.*?\]|".*?"|[^,]+))?')
COMMENTED_FUNCTION = re.compile(r"((?:^///.*\n)+)(?:[\w:<>, ]+ )(\w+?)(?:_rule)?\(", re.M)


def annotation(kind: str) -> str:
    if kind.endswith("?"):
        return f"{annotation(kind[:-1])} | None"
    if kind.startswith("["):
        item = TYPES[kind[1:-1]]
        return f"Sequence[{item}] | {item}"
    return TYPES[kind]


def default(kind: str, text: str) -> str:
    if kind.startswith("dtype") and text:
        return f'"{text}"'
    return {"": "None", "true": "True", "false": "False", "none": "None"}.get(text, text)


def definition(signature: str, comments: dict[str, str]) -> tuple[str, str]:
    name, declared, results = re.split(r"\(|\) -> ", signature)
    parameters: list[str] = []
    is_required = False  # In Python, so is each parameter before one that is.
    for label, kind, fallback in reversed(PARAMETER.findall(declared)):
        is_required |= not fallback and not kind.endswith("?")
        written = f"{label}{'_' * keyword.iskeyword(label)}: {annotation(kind)}"
        parameters.insert(0, written if is_required else f"{written} = {default(kind, fallback)}")
    result = {"Tensor": "Tensor", "Tensor...": "list[Tensor]", "Tensor?...": "list[Tensor]"}.get(
        results, "Results"
    )
    text = f"{comments.get(name, '')}\n{signature}".strip()
    return name, f"\n\n@op\ndef {name}({', '.join(parameters)}) -> {result}:\n    {text!r}\n"


def main(command: str, output: str, *sources: str) -> None:
    comments: dict[str, str] = {}
    for source in sorted(sources, key=lambda path: not path.endswith(".h")):
        for comment, name in COMMENTED_FUNCTION.findall(Path(source).read_text("utf-8")):
            comments.setdefault(name, re.sub(r"^/// ?", "", comment, flags=re.M))
    listing = subprocess.run([command, "ops"], check=True, capture_output=True, text=True).stdout
    functions = dict(definition(line, comments) for line in re.findall(r"^  (\w+\(.*)", listing, re.M))
    Path(output).write_text(f"{HEADER}\n__all__ = {list(functions)}\n{''.join(functions.values())}", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
