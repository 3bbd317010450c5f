// Reads what nm says of a family's kernel libraries. Any symbol
// but their tables could be picked by the linker for a caller on another CPU.

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

TEST(SymbolsTest, KernelObjectsExportOnlyTheirTables) {
  const char* const path = std::getenv("SYMBOLS");
  ASSERT_NE(path, nullptr);
  std::ifstream file(path);
  std::vector<std::string> symbols;
  for (std::string line; std::getline(file, line);) {
    const bool names_a_file = line.empty() || line.back() == ':';
    // Data that the compiler adds for exceptions or for a sanitizer.
    const bool is_bookkeeping = line.find("DW.ref.") != std::string::npos ||
                                line.find("asan") != std::string::npos;
    if (!names_a_file && !is_bookkeeping) symbols.push_back(line);
  }
  EXPECT_THAT(symbols, testing::Not(testing::IsEmpty()));
  EXPECT_THAT(symbols,
              testing::Each(testing::MatchesRegex(
                  "[0-9a-f]+ T narrowmm::internal::KernelTable<[A-Za-z0-9:]+> "
                  "narrowmm::internal::TableBuiltFor<.*")));
}

}  // namespace
