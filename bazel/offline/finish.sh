#!/usr/bin/env bash
# Usage: finish.sh PREFIX
#
# Presents the libraries in PREFIX as Bazel modules with their upstream labels,
# and writes the bazelrc that makes Bazel use them instead of a registry.
set -euo pipefail

prefix=$1
recipe=$(dirname "${BASH_SOURCE[0]}")
modules=$prefix/modules
bazelrc=$prefix/offline.bazelrc

# module NAME: starts an empty module and overrides NAME with it.
module() {
  mkdir -p "$modules/$1"
  echo "module(name = \"$1\")" >"$modules/$1/MODULE.bazel"
  echo "common --override_module=$1=\"$modules/$1\"" >>"$bazelrc"
}

# library NAME ROOT HEADERS...: a module over the headers and libraries under
# ROOT, with NAME.BUILD as its root package.
library() {
  module "$1"
  cp "$recipe/$1.BUILD" "$modules/$1/BUILD"
  ln -s "$2/lib" "$modules/$1/lib"
  mkdir "$modules/$1/include"
  for headers in "${@:3}"; do
    ln -s "$2/include/$headers" "$modules/$1/include/"
  done
}

mkdir -p "$modules/empty-registry"
cat >"$bazelrc" <<RC
common --noenable_workspace --lockfile_mode=off
common --registry="file://${modules// /%20}/empty-registry"
common --experimental_repository_disable_download
build --define=narrowmm_abseil=shared
RC

# Bazel's own Abseil is of another version than the sources in ../abseil_sources.
micromamba create --quiet --yes --prefix "$prefix/abseil" \
  --override-channels --channel conda-forge libabseil=20260526.0

library highway "$prefix" hwy
library googletest "$prefix" gtest gmock
library google_benchmark "$prefix" benchmark
library nlohmann_json "$prefix" nlohmann
library abseil-cpp "$prefix/abseil" absl
for label in base:base base:core_headers flags:flag flags:parse flags:reflection \
  functional:function_ref status:status status:statusor strings:str_format \
  strings:strings types:span; do
  package=$modules/abseil-cpp/absl/${label%:*}
  mkdir -p "$package"
  echo "alias(name = \"${label#*:}\", actual = \"//:absl\"," \
    "visibility = [\"//visibility:public\"])" >>"$package/BUILD"
done

# Bazel 7 has the C++ rules built in, so rules_cc need only name them.
module rules_cc
mkdir "$modules/rules_cc/cc"
touch "$modules/rules_cc/cc/BUILD"
for rule in cc_binary cc_library cc_test cc_toolchain cc_toolchain_suite; do
  echo "$rule = native.$rule" |
    tee -a "$modules/rules_cc/cc/defs.bzl" >"$modules/rules_cc/cc/$rule.bzl"
done
common=$modules/rules_cc/cc/common
mkdir "$common"
touch "$common/BUILD"
echo "built_in = struct(cc_common = cc_common, CcInfo = CcInfo)" >"$common/built_in.bzl"
for file in cc_common:cc_common cc_info:CcInfo; do
  printf 'load(":built_in.bzl", "built_in")\n%s = built_in.%s\n' \
    "${file#*:}" "${file#*:}" >"$common/${file%:*}.bzl"
done

# Bazel's own binary is an archive that holds a copy of platforms.
module platforms
install_base=$(mktemp -d)
trap 'rm -rf "$install_base"' EXIT
(cd "$install_base" && touch WORKSPACE && PATH=$prefix/bin:$PATH \
  bazel-real --batch --output_user_root="$install_base/root" help >/dev/null 2>&1)
cp -R "$install_base"/root/install/*/platforms/. "$modules/platforms"
cat >"$modules/platforms/MODULE.bazel" <<'MODULE'
module(name = "platforms")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
MODULE

# Bazel asks for these, but a C++ build never loads them.
for name in apple_support buildozer protobuf rules_java rules_license \
  rules_proto rules_python zlib; do
  module "$name"
done

# A query follows every branch of a select, which leads to a tool for Windows.
mkdir "$modules/rules_python/python"
touch "$modules/rules_python/python/BUILD"
for rule in py_binary py_test; do
  echo "$rule = lambda **kwargs: None" >>"$modules/rules_python/python/defs.bzl"
done
