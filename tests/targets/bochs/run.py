#!/usr/bin/env python3
"""run.py CPU PROGRAM runs a static x86-64 Linux program under Bochs, which has instructions that qemu lacks.

The program gets this one's standard streams, and no arguments or environment. rom.c is the other end.
"""

import os
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BOCHS = Path(__file__).resolve().parents[3] / ".cache/bochs"
# The oldest CPU for each variant, so that a later instruction faults. Two are newer models, cut back.
CPUS = {
    "skylake": "corei7_skylake_x",
    "cascadelake": 'corei7_icelake_u, exclude_features="avx512vbmi avx512vbmi2 avx512ifma52 avx512vpopcnt'
    ' avx512bitalg gfni vaes_vpclmulqdq sha"',
    "alderlake": 'arrow_lake, exclude_features="avx_ifma avx_vnni_int8 avx_vnni_int16 avx_ne_convert sha512'
    ' sm3 sm4 cmpccxadd"',
}
SETTINGS = """cpu: model={cpu}, ips=1000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file={bochs}/rom.bin
vgaromimage: file={bochs}/usr/share/vgabios/vgabios.bin
vga: extension=none, update_freq=1, realtime=1
display_library: term
plugin_ctrl: speaker=0, parallel=0, serial=0, gameport=0
sound: driver=dummy
pci: enabled=0
ata0-master: type=disk, path=disk, mode=flat, cylinders=1, heads=16, spt=63
boot: disk
port_e9_hack: enabled=1
panic: action=fatal
"""
SECTOR, CHUNK, STACK = 512, 255 * 512, 0x3FFFF000
READ, WRITE, EXIT, LOAD, CRASH = 0, 1, 231, 1000, 1001

Reply = tuple[int, bytes, int, int]  # The result, its data, an address and a size.


def load(elf: bytes) -> Iterator[Reply]:
    entry, table = struct.unpack_from("<QQ", elf, 24)
    (count,) = struct.unpack_from("<H", elf, 56)
    headers = [struct.unpack_from("<I4xQQ8xQQ", elf, table + 56 * i) for i in range(count)]
    segments = [header[1:] for header in headers if header[0] == 1]
    first, end = segments[0][1], segments[-1][1] + segments[-1][3]
    zeros = STACK + 2048
    # AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ, AT_RANDOM and AT_NULL follow an empty name and environment.
    stack = [1, zeros, 0, 0, 3, first + table, 4, 56, 5, count, 6, 4096, 25, zeros, 0, 0]
    pieces = [(address, elf[offset : offset + size]) for offset, address, size, _ in segments]
    yield 1, b"", first, end - first
    data = b""
    for address, piece in [*pieces, (STACK, struct.pack(f"<{len(stack)}Q", *stack))]:
        for start in range(0, len(piece), CHUNK):
            yield 1, data, address + start, 0
            data = piece[start : start + CHUNK]
    yield 0, data, entry, STACK


def serve(bochs: "subprocess.Popen[bytes]", disk: int, loader: Iterator[Reply]) -> int | None:
    """Returns the program's status, or None if Bochs ends first."""
    assert bochs.stdout
    while byte := bochs.stdout.read(1):
        if byte != b"\xff":
            continue
        serial, number, a, b, c, size = struct.unpack("<6q", os.pread(disk, 48, SECTOR))
        if number == EXIT:
            return int(a) & 255
        if number == CRASH:
            sys.exit(f"exception {a} at {b:#x}; the last page fault was at {c:#x}")
        bochs.send_signal(signal.SIGSTOP)  # The ROM polls, and a read may wait.
        if number == LOAD:
            result, data, *place = next(loader)
        else:
            data, place = os.read(a, b) if number == READ else b"", [0, 0]
            result = os.write(a, os.pread(disk, size, 2 * SECTOR)) if number == WRITE else len(data)
        os.pwrite(disk, data, 2 * SECTOR)
        os.pwrite(disk, struct.pack("<5q", serial, result, len(data), *place), 0)
        bochs.send_signal(signal.SIGCONT)
    return None


def main(cpu: str, program: str) -> int | str:
    if not (BOCHS / "rom.bin").exists():
        return f"Bochs is missing: run {Path(__file__).with_name('install.sh')}"
    # It brings its own C library, and ends with this process even if that is killed.
    libraries = BOCHS / "usr/lib/x86_64-linux-gnu"
    command = ["/usr/bin/setpriv", "--pdeathsig=KILL"]
    command += [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", f"{libraries}:{libraries}/pulseaudio"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "settings").write_text(SETTINGS.format(cpu=CPUS[cpu], bochs=BOCHS))
        (folder / "disk").write_bytes(bytes(16 * 63 * SECTOR))
        with (
            open(folder / "disk", "r+b") as disk,
            open(folder / "log", "w") as log,
            subprocess.Popen(
                [*command, f"{BOCHS}/usr/bin/bochs-bin", "-q", "-f", "settings"],
                cwd=folder,
                env={"TERM": "vt100", "LTDL_LIBRARY_PATH": f"{libraries}/bochs/plugins"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            ) as bochs,
        ):
            try:
                status = serve(bochs, disk.fileno(), load(Path(program).read_bytes()))
            finally:
                bochs.kill()
        return "Bochs stopped:\n" + (folder / "log").read_text()[-3000:] if status is None else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
