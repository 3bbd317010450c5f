#!/usr/bin/env bash
# Usage: assemble.sh OUTPUT VERSION FILE...
#
# Puts each file in its place, and archives them with no date or owner.
set -euo pipefail

output=$1
version=$2
root=$(mktemp -d)
trap 'rm -r "$root"' EXIT
umask 022

for file in "${@:3}"; do
  name=$(basename "$file" .in)
  mode=644
  case $name in
    narrowmm) folder=bin mode=755 ;;
    build_plugin.sh) folder=bin mode=755 name=narrowmm-build-plugin ;;
    narrowmm.h) folder=include/narrowmm/c ;;
    *.h | *.cc) folder=share/narrowmm ;;
    lib*) folder=lib ;;
    *.pc) folder=lib/pkgconfig ;;
    *.cmake) folder=lib/cmake/narrowmm ;;
    *) folder=share/licenses/narrowmm ;;
  esac
  install -D --mode=$mode "$file" "$root/$folder/$name"
  if [[ $file == *.in ]]; then sed -i "s/@VERSION@/$version/" "$root/$folder/$name"; fi
done
ln -s libnarrowmm.so.0 "$root/lib/libnarrowmm.so"

tar --create --directory="$root" --sort=name --mtime=2000-01-01Z --owner=0 --group=0 \
  --numeric-owner bin include lib share | gzip --no-name >"$output"
