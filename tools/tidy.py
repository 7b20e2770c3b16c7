"""tidy.py BUILD SOURCE... runs clang-tidy on the sources.

The build joins a folder's files into one unit. clang-tidy reads those units, which is several times as fast.
A unit hides a missing include and an unused `using`, so each file is checked for these alone.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Job = list[str]


def jobs_for(build: Path, sources: set[Path]) -> list[Job]:
    tidy = ["clang-tidy", "-p", str(build / "tidy"), "--quiet", "--extra-arg=-Wno-error"]
    entries = json.loads((build / "compile_commands.json").read_text())
    units: list[Job] = []
    alone: list[Job] = []
    for entry in entries:
        unit, command = entry["file"], entry["command"]
        # The precompiled headers are GCC's.
        entry["command"] = re.sub(r" -include \S*cmake_pch\.hxx", "", command)
        members = re.findall(r'#include "(.*)"', Path(unit).read_text()) if "/Unity/" in unit else []
        if members := [member for member in members if Path(member) in sources]:
            units.append([*tidy, unit])
            sources -= set(map(Path, members))
            parse = command.partition(" -o ")[0] + ' -fsyntax-only "$0"'
            alone += [["sh", "-c", parse, member] for member in members if len(members) > 1]
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy/compile_commands.json").write_text(json.dumps(entries))
    return [*units, *([*tidy, str(source)] for source in sorted(sources)), *alone]


def passes(job: Job) -> bool:
    # Huge pages save clang-tidy a seventh of its time.
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    done = subprocess.run(job, capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def uses_its_usings(source: Path) -> bool:
    text = source.read_text()
    names = re.findall(r"^ *using [\w:]+::(\w+);", text, re.M)
    unused = [name for name in names if len(re.findall(rf"\b{name}\b", text)) == 1]
    for name in unused:
        print(f"{source}: the using declaration of {name} is unused")
    return not unused


if __name__ == "__main__":
    sources = [Path(source).resolve() for source in sys.argv[2:]]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(passes, jobs_for(Path(sys.argv[1]), set(sources)))
        sys.exit(not all([*map(uses_its_usings, sources), *results]))
