"""The entry point of the wheel, which holds the command and its CMake package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).parent
    # CMake runs the command without this script, so the command can only look next door.
    if not (package.parent / "halide").is_dir():
        sys.exit(
            f"primfuse: halide must be installed beside it, in {package.parent}; "
            "install primfuse again with pip's --ignore-installed"
        )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    command = str(package / "bin" / "primfuse")
    os.execv(command, [command, *sys.argv[1:]])
