config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "evex",
    define_values = {"narrowmm_evex": "1"},
    visibility = ["//:__subpackages__"],
)

# For our own checks of what no instruction set changes. It builds far faster.
config_setting(
    name = "up_to_avx2",
    constraint_values = ["@platforms//cpu:x86_64"],
    define_values = {"narrowmm_up_to_avx2": "1"},
    visibility = ["//:__subpackages__"],
)

platform(
    name = "linux_aarch64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)
