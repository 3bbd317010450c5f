matrix:
  platform: [ubuntu2204, ubuntu2404]
  bazel: [7.x, 8.x, 9.x]
tasks:
  build_public_targets:
    name: Build the public targets
    platform: ${{ platform }}
    bazel: ${{ bazel }}
    build_flags: ["--cxxopt=-std=c++17"]
    build_targets:
      - "@narrowmm//:narrowmm"
      - "@narrowmm//c"
      - "@narrowmm//cli:narrowmm"
bcr_test_module:
  module_path: testing/consumer
  matrix:
    platform: [ubuntu2204, ubuntu2404]
    bazel: [7.x, 8.x, 9.x]
  tasks:
    test_consumer:
      name: Test a project that depends on it
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_flags: ["--cxxopt=-std=c++17"]
      test_targets: ["//..."]
