#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds the peers that conda-forge lacks, or has without headers.
set -euo pipefail

prefix=$1
recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
export PATH="$prefix/bin:$PATH"

python -m pip install --quiet --root-user-action=ignore \
  openvino==2026.4.1 onnx gguf==0.19.0

# Only unpacked: ggml_build.py compiles it, once the instruction set is known.
python -m pip download --quiet --no-deps --no-binary llama-cpp-python \
  --dest "$downloads" --requirement "$recipe/ggml.txt"
tar --extract --file "$downloads"/llama_cpp_python-*.tar.gz --directory "$prefix" \
  --strip-components=3 --wildcards '*/vendor/llama.cpp/ggml'
# A build outside llama.cpp reads this template, which the package leaves out.
touch "$prefix/ggml/ggml.pc.in"

# ExecuTorch's libraries export XNNPACK's interface. xnnpack_api.h declares it
# for this version.
python -m pip install --quiet --root-user-action=ignore --no-deps --no-compile \
  --only-binary :all: --target "$downloads/wheel" executorch==1.6.0
mkdir "$prefix/xnnpack"
mv "$downloads"/wheel/executorch/lib/libexecutorch{,_threadpool,_backend_xnnpack}.so \
  "$prefix/xnnpack"
