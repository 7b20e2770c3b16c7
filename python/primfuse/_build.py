"""Runs the command. It is a child process, because the compiler forks workers."""

import os
import shlex
import shutil
import subprocess
import tempfile
import warnings
import weakref
from pathlib import Path

from ._native import Error, Library
from ._options import File, Options, flags_of

COMMAND = str(Path(__file__).parent / "bin" / "primfuse")
INTERNAL_ERROR = 70


def output_of(*command: File, given: str | None = None) -> str:
    try:
        done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    message = done.stderr.strip()
    if done.returncode != 0:
        failure = RuntimeError if done.returncode < 0 or done.returncode == INTERNAL_ERROR else Error
        raise failure(message or f"{command[0]} ended with status {done.returncode}")
    if message:
        warnings.warn(message, stacklevel=4)
    return done.stdout


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # The child of a fork leaves it to its parent.
        shutil.rmtree(path, ignore_errors=True)


class Folder:
    """A temporary folder, which lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="primfuse-"))
        weakref.finalize(self, _remove, self.path, os.getpid())


class Source:
    """A model's file. One that we wrote lies in `folder`."""

    def __init__(self, path: File, folder: Folder | None = None) -> None:
        self.path, self._folder = Path(path).absolute(), folder
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, int]:
        try:
            status = self.path.stat()
        except OSError as error:
            raise Error(f"{self.path}: {error.strerror}") from None
        return status.st_size, status.st_mtime_ns

    def unchanged_path(self) -> Path:
        if self._current_version() != self._version:
            raise Error(f"{self.path} has changed since it was compiled; compile it again")
        return self.path


class Build:
    """A source with its options."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self._options, self._folder = source, options, Folder()
        self._flags = flags_of(options, self._folder.path)
        # Code for this CPU alone takes a fraction of the time to compile.
        self._local_target = [] if options.get("target") else ["--target=host"]
        self._archive: Path | None = None

    def _run(self, verb: str, *flags: File) -> str:
        return output_of(COMMAND, verb, self.source.unchanged_path(), *self._flags, *flags)

    def save(self, folder: File) -> None:
        self._run("compile", "-o", os.path.abspath(folder))

    def show(self, *flags: str) -> str:
        return self._run("show", *self._local_target, *flags)

    def compile(self) -> Path:
        if not self._archive:
            self._run("compile", *self._local_target, "-o", self._folder.path)
            (self._archive,) = self._folder.path.glob("lib*.a")
        return self._archive

    def load(self) -> Library:
        archive = self.compile()
        name, shared = archive.stem.removeprefix("lib"), archive.with_suffix(".so")
        compiler = shlex.split(self._options.get("cc") or os.environ.get("CC") or "cc")
        whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
        try:
            output_of(
                *compiler, "-shared", "-Wl,-Bsymbolic", "-o", shared, *whole, "-lm", "-lpthread", "-ldl"
            )
        except Error as error:
            raise Error(f"cannot load the model here, though `save` can write it: {error}") from None
        weights = archive.with_name(f"{name}.weights")
        return Library(str(shared), name, str(weights) if weights.exists() else None)
