#!/usr/bin/env bash
# Usage: compile.sh [--plain] [--tree TREE] FOLDER TARGET...
#
# Builds those targets of the pinned llama.cpp or of TREE, unchanged, into
# FOLDER/bin. They are for this CPU. With --plain they are for any, barely
# optimized, and without OpenMP, which is as unlike the usual build as one
# compiler can make them.
set -euo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
prefix=$("$here/../bazel/environment.sh" "$here/source")
export PATH="$prefix/bin:$PATH" CC=gcc CXX=g++

# Only with back ends that it loads does every program read GGML_BACKEND_PATH.
# That rules out GGML_NATIVE, so the compiler's own flag stands in for it.
options=(-DCMAKE_{C,CXX}_FLAGS=-march=native)
if [[ $1 == --plain ]]; then
  options=(-DCMAKE_{C,CXX}_FLAGS_RELEASE="-O1 -DNDEBUG" -DGGML_OPENMP=OFF)
  shift
fi
tree=$prefix/source
if [[ $1 == --tree ]]; then
  tree=$2
  shift 2
fi
cmake -S "$tree" -B "$1" -GNinja --log-level=ERROR -DCMAKE_BUILD_TYPE=Release \
  -DBUILD_SHARED_LIBS=ON -DGGML_BACKEND_DL=ON "${options[@]}" \
  -DGGML_{NATIVE,SSE42,AVX,AVX2,BMI2,F16C,FMA}=OFF -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
  -DLLAMA_{OPENSSL,BUILD_APP,USE_PREBUILT_UI}=OFF -DLLAMA_BUILD_{EXAMPLES,TESTS}=ON
cmake --build "$1" --parallel "$(nproc)" --target ggml ggml-cpu "${@:2}"
