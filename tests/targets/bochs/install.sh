#!/usr/bin/env bash
# Unpacks Debian 13's Bochs 3.0 and its libraries in .cache/bochs, and builds the ROM there. Debian 12's lacks
# the CPUs that run.py needs. This installs nothing on the system, and needs no root.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
mkdir -p "$here/../../../.cache/bochs"
cd "$here/../../../.cache/bochs"

unpack() {
  local release archive deb
  release=$(. /etc/os-release && echo "$VERSION_CODENAME")
  archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
  echo "dev: unpacking Bochs from $archive into .cache/bochs" >&2
  mkdir -p apt/{lists,archives}/partial apt/{parts,root}
  : >apt/status
  echo "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive trixie main" >apt/sources.list
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts="$PWD/apt/parts"
    -o Dir::State::Lists="$PWD/apt/lists" -o Dir::State::status="$PWD/apt/status" -o Dir::Cache="$PWD/apt"
    -o Acquire::Languages=none -o Acquire::Retries=3)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends bochs bochs-term vgabios
  for deb in apt/archives/{bochs*,vgabios*,*lib*_amd64}.deb; do dpkg-deb --extract "$deb" apt/root; done
  mv apt/root/usr usr
  rm -r apt
}

[[ -d usr ]] || unpack
gcc -O1 -Wall -ffreestanding -fno-pic -fno-stack-protector -fcf-protection=none -mgeneral-regs-only -mno-red-zone \
  -fno-strict-aliasing --param=min-pagesize=0 -c "$here/rom.c"
ld -T "$here/rom.ld" --oformat binary -o rom.bin rom.o
