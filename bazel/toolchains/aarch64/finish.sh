#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds Arm builds of Abseil and Highway as Bazel modules, and qemu.
set -euo pipefail

prefix=$1
setup=$(dirname "${BASH_SOURCE[0]}")/../..
native=$("$setup/environment.sh" "$setup/offline")

# conda-forge has no Highway 1.4 for Arm.
micromamba create --quiet --yes --prefix "$prefix/arm" --platform linux-aarch64 \
  --override-channels --channel conda-forge libabseil=20260107.1 libhwy=1.3.0

# The native modules, with their links turned to the Arm files.
mkdir "$prefix/modules"
cp -R "$native"/modules/{abseil-cpp,highway} "$prefix/modules"
find "$prefix/modules" -type l | while read -r link; do
  target=$(readlink "$link")
  ln -sfn "$prefix/arm${target#"$native"}" "$link"
done

# Bazel looks for the other tools by their plain names.
for tool in ar gcc ld nm objcopy objdump strip; do
  ln -s "aarch64-conda-linux-gnu-$tool" "$prefix/bin/$tool"
done

# With package lists of its own, apt needs no root.
mkdir -p "$prefix/debian/lists/partial"
cd "$prefix/debian"
apt=(apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" download qemu-user-static
dpkg --extract qemu-user-static*.deb .
ln -s "$PWD"/usr/bin/qemu-{aarch64,x86_64}-static "$prefix/bin"
