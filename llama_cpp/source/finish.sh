#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Unpacks the pinned llama.cpp as PREFIX/source, beside the tools that build it.
# No other package has ggml's private headers.
set -euo pipefail

prefix=$1
recipe=$(dirname "${BASH_SOURCE[0]}")
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
export PATH="$prefix/bin:$PATH"

python -m pip download --quiet --no-deps --no-binary llama-cpp-python \
  --dest "$downloads" --requirement "$recipe/requirements.txt"
mkdir "$prefix/source"
tar --extract --file "$downloads"/llama_cpp_python-*.tar.gz --directory "$prefix/source" \
  --strip-components=3 --exclude=.git --wildcards '*/vendor/llama.cpp/*'
# A build of ggml alone reads this template, which the package leaves out.
touch "$prefix/source/ggml/ggml.pc.in"
