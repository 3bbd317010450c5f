#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds the peers that conda-forge lacks, or has without headers or in an older version.
set -euo pipefail

prefix=$1
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
export PATH="$prefix/bin:$PATH"

python -m pip install --quiet --root-user-action=ignore \
  openvino==2026.5.1 nncf==3.4.0 onnx onnxruntime==1.32.0 gguf==0.19.0 huggingface_hub safetensors \
  sentence-transformers==6.3.0 transformers==5.27.1 'dask[distributed]==2026.11.0' pytest types-tqdm

# ExecuTorch's libraries export XNNPACK's interface. xnnpack_api.h declares it
# for this version.
python -m pip install --quiet --root-user-action=ignore --no-deps --no-compile \
  --only-binary :all: --target "$downloads/wheel" executorch==1.6.0
mkdir "$prefix/xnnpack"
mv "$downloads"/wheel/executorch/lib/libexecutorch{,_threadpool,_backend_xnnpack}.so \
  "$prefix/xnnpack"
