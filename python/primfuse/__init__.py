"""The entry point of the wheel, which holds the command and its CMake package."""

import os
import sys
from pathlib import Path


def main() -> None:
    command = str(Path(__file__).parent / "bin" / "primfuse")
    os.execv(command, [command, *sys.argv[1:]])
