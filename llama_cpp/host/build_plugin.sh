#!/usr/bin/env bash
# Usage: narrowmm-build-plugin TREE FOLDER
#
# Builds FOLDER/libggml-narrowmm.so for the ggml in TREE, which is the source of
# llama.cpp, whisper.cpp or ggml. Keep libnarrowmm-ggml.so beside it. It needs a
# C++17 compiler, as CXX or c++.
set -euo pipefail

fail() {
  echo "narrowmm-build-plugin: $*" >&2
  exit 1
}

if (($# != 2)) || [[ $1 == -* ]]; then
  echo "Usage: narrowmm-build-plugin TREE FOLDER" >&2
  exit 2
fi
package=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
sources=${NARROWMM_PLUGIN_SOURCES:-$package/share/narrowmm}
ready_made=${NARROWMM_READY_MADE_PLUGIN:-$package/lib/libggml-narrowmm.so}

ggml=
for candidate in "$1" "$1/ggml"; do
  if [[ -f $candidate/src/ggml-backend-impl.h ]]; then ggml=$candidate; fi
done
[[ -n $ggml ]] || fail "$1 has no ggml/src/ggml-backend-impl.h. It must be source, since no installation has that."
[[ ! $2/libggml-narrowmm.so -ef $ready_made ]] || fail "$2 has the ready-made plug-in. Name another folder."
read -ra compiler <<<"${CXX:-c++}"
command -v "${compiler[0]}" >/dev/null || fail "there is no compiler ${compiler[0]}. Install one, or set CXX."

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
install "$ready_made" "$work/libnarrowmm-ggml.so"
# Optimizing drops the headers' unused functions, which would call ggml.
# shellcheck disable=SC2016 # The loader expands it.
"${compiler[@]}" -std=c++17 -O2 -shared -fPIC -isystem "$ggml/include" -isystem "$ggml/src" \
  "$sources/tree.cc" "$work/libnarrowmm-ggml.so" -Wl,-rpath,'$ORIGIN' -Wl,--as-needed,--no-undefined \
  -o "$work/libggml-narrowmm.so" ||
  fail "that ggml has changed something that the plug-in uses. It needs one from August 2025 or later, and may need a newer narrowmm."
install -D --target-directory "$2" "$work"/lib{narrowmm-ggml,ggml-narrowmm}.so
echo "export GGML_BACKEND_PATH=$(printf %q "$(readlink -f "$2")/libggml-narrowmm.so")"
