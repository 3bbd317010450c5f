#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Adds the binding library, and what writes a wheel.
set -euo pipefail

"$1/bin/python" -m pip install --quiet --root-user-action=ignore \
  --requirement "$(dirname "${BASH_SOURCE[0]}")/requirements.txt"
