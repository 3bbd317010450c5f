#!/usr/bin/env bash
# Usage: environment.sh RECIPE
#
# Prints the path of the conda-forge environment that the folder RECIPE
# describes, and makes it first if need be: the packages in packages.txt, then
# whatever an optional finish.sh adds. A changed recipe gets a new environment.
set -euo pipefail

recipe=$(cd "$1" && pwd)
digest=$(cat "$recipe"/* | sha256sum | cut -c1-12)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/narrowmm
prefix=$cache/$(basename "$recipe")-$digest

mkdir -p "$cache"
exec 9>"$prefix.lock"
flock 9
if [[ ! -e $prefix/.complete ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is not on PATH, and the tools are installed with it." \
      "See https://mamba.readthedocs.io for how to get it." >&2
    exit 1
  fi
  echo "Installing pinned tools into $prefix (once)..." >&2
  rm -rf "$prefix"
  if ! micromamba create --yes --prefix "$prefix" --override-channels \
    --channel conda-forge --file "$recipe/packages.txt" >"$prefix.log" 2>&1; then
    cat "$prefix.log" >&2
    exit 1
  fi
  if [[ -e $recipe/finish.sh ]]; then
    "$recipe/finish.sh" "$prefix" >&2 9>&-
  fi
  touch "$prefix/.complete"
fi
echo "$prefix"
