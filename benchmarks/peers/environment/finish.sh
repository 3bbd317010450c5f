#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds the peers that conda-forge lacks, or has without headers.
set -euo pipefail

prefix=$1
"$prefix/bin/python" -m pip install --quiet --root-user-action=ignore \
  openvino==2026.4.1 onnx gguf

# Unpacked, not installed, which needs no root. Off Debian, this peer is left out.
mkdir "$prefix/debian"
cd "$prefix/debian"
if apt-get download libxnnpack0 libxnnpack-dev libpthreadpool0 libpthreadpool-dev libcpuinfo0; then
  for package in *.deb; do dpkg --extract "$package" .; done
fi
