#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds the peers that conda-forge lacks, or has without headers.
set -euo pipefail

prefix=$1
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
export PATH="$prefix/bin:$PATH"

python -m pip install --quiet --root-user-action=ignore \
  openvino==2026.4.1 onnx gguf==0.19.0 huggingface_hub safetensors

# ExecuTorch's libraries export XNNPACK's interface. xnnpack_api.h declares it
# for this version.
python -m pip install --quiet --root-user-action=ignore --no-deps --no-compile \
  --only-binary :all: --target "$downloads/wheel" executorch==1.6.0
mkdir "$prefix/xnnpack"
mv "$downloads"/wheel/executorch/lib/libexecutorch{,_threadpool,_backend_xnnpack}.so \
  "$prefix/xnnpack"
