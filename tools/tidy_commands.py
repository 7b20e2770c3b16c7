"""tidy_commands.py BUILD writes BUILD/tidy/compile_commands.json, which compiles each source file alone.

The build joins a folder's files and precompiles its headers. Without either, clang-tidy also finds each
include that a file lacks.
"""

import json
import re
import sys
from pathlib import Path


def main(build: Path) -> None:
    alone = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = entry["file"]
        command = re.sub(r" -include \S*cmake_pch\.hxx", "", entry["command"])
        files = re.findall(r'#include "(.*)"', Path(unit).read_text()) if "/Unity/" in unit else [unit]
        alone += [entry | {"file": file, "command": command.replace(unit, file)} for file in files]
    (build / "tidy").mkdir(exist_ok=True)
    (build / "tidy/compile_commands.json").write_text(json.dumps(alone))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
