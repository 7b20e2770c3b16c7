"""The `primfuse` script of the wheel. It is apart from the package, which would take a while to import."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    packages = Path(__file__).parent.parent
    # CMake runs the command without this script, so the command can only look next door.
    if not (packages / "halide").is_dir():
        sys.exit(
            f"primfuse: halide must be installed beside it, in {packages}; "
            "install primfuse again with pip's --ignore-installed"
        )
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    command = str(packages / "primfuse" / "bin" / "primfuse")
    os.execv(command, [command, *sys.argv[1:]])
