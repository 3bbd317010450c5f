#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds Arm builds of Abseil and Highway as Bazel modules, qemu, and g++ 12,
# which conda-forge lacks for Arm.
set -euo pipefail

prefix=$1
setup=$(dirname "${BASH_SOURCE[0]}")/../..
native=$("$setup/environment.sh" "$setup/offline")

# conda-forge has no Highway 1.4 for Arm. Abseil is the oldest that MODULE.bazel
# allows.
micromamba create --quiet --yes --prefix "$prefix/arm" --platform linux-aarch64 \
  --override-channels --channel conda-forge libabseil=20260107.1 libhwy=1.3.0

# The native modules, with their links turned to the Arm files.
mkdir "$prefix/modules"
cp -R "$native"/modules/{abseil-cpp,highway} "$prefix/modules"
find "$prefix/modules" -type l | while read -r link; do
  target=$(readlink "$link")
  target=${target#"$native"}
  ln -sfn "$prefix/arm${target#/abseil}" "$link"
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
"${apt[@]}" download qemu-user-static {cpp,gcc,g++}-12-aarch64-linux-gnu \
  lib{gcc,stdc++}-12-dev-arm64-cross lib{isl23,mpc3,mpfr6}
for package in *.deb; do dpkg --extract "$package" .; done
ln -s "$PWD"/usr/bin/qemu-{aarch64,x86_64}-static "$prefix/bin"

# It shares the other compiler's binutils and C library, and Abseil's libstdc++.
cat >"$prefix/bin/gcc-12" <<WRAPPER
#!/bin/sh
LD_LIBRARY_PATH="$PWD/usr/lib/x86_64-linux-gnu" exec "$PWD/usr/bin/aarch64-linux-gnu-gcc-12" \\
  --sysroot="$prefix/aarch64-conda-linux-gnu/sysroot" -B"$prefix/aarch64-conda-linux-gnu/bin" \\
  -L"$prefix/arm/lib" "\$@"
WRAPPER
chmod +x "$prefix/bin/gcc-12"
