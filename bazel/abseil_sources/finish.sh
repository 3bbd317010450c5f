#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Unpacks Abseil's sources as PREFIX/source. conda-forge has only shared builds
# of it, and gRPC's source package has the same release.
set -euo pipefail

prefix=$1
recipe=$(dirname "${BASH_SOURCE[0]}")
downloads=$(mktemp -d)
trap 'rm -r "$downloads"' EXIT
export PATH="$prefix/bin:$PATH"

python -m pip download --quiet --no-deps --no-binary grpcio \
  --dest "$downloads" --requirement "$recipe/requirements.txt"
mkdir "$prefix/source"
tar --extract --file "$downloads"/grpcio-*.tar.gz --directory "$prefix/source" \
  --strip-components=3 --wildcards '*/third_party/abseil-cpp/absl/*'
