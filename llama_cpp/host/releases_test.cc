// It is linked with tree.cc, which a compiler has taken from ggml's headers.

#include "narrowmm/llama_cpp/host/releases.h"

#include <algorithm>
#include <cstring>

#include "gtest/gtest.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int ggml_backend_score();

namespace narrowmm::llama_cpp {
namespace {

const Layout* of_tree = nullptr;

TEST(ReleasesTest, OneHasTheLayoutOfTheSource) {
  ggml_backend_score();
  ASSERT_NE(of_tree, nullptr);
  EXPECT_EQ(std::count_if(ReleasedLayouts().begin(), ReleasedLayouts().end(),
                          [](const Layout& layout) {
                            return std::memcmp(&layout, of_tree,
                                               sizeof(layout)) == 0;
                          }),
            1);
}

}  // namespace

extern "C" ggml_backend_reg* narrowmm_install_in_ggml(const Layout* layout,
                                                      const void* /*caller*/) {
  of_tree = layout;
  return nullptr;
}

}  // namespace narrowmm::llama_cpp
