#!/usr/bin/env bash
# Usage: seal.sh OUTPUT ARCHIVE...
#
# Makes a static library that, like the shared one, defines only narrowmm_* and
# has its own Abseil and C++ library. It takes all of each archive named *.lo.
set -euo pipefail

output=$1
shift
whole=()
for archive; do
  if [[ $archive == *.lo ]]; then whole+=("$archive"); fi
done
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
object=$work/narrowmm.o

# Left in groups, inline functions would give way to the host's of the same name.
"$CC" -r -nostdlib -o "$object" -Wl,--force-group-allocation \
  -Wl,--whole-archive "${whole[@]}" -Wl,--no-whole-archive \
  -Wl,--start-group "$@" -l:libstdc++.a -lgcc -Wl,--end-group

# A symbol that is marked unique cannot be made local until it is weak.
"$OBJCOPY" --wildcard --weaken-symbol='_Z*' --strip-debug "$object"
"$OBJCOPY" --wildcard --keep-global-symbol='narrowmm_*' "$object"
"$OBJCOPY" --discard-all "$object"
"$AR" rcsD "$output" "$object"
