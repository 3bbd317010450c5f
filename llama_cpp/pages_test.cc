#include "narrowmm/llama_cpp/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>

#include "gtest/gtest.h"

namespace narrowmm::llama_cpp {
namespace {

class PagesTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::string path = ::testing::TempDir() + "/pages";
    std::ofstream(path) << std::string(size_, 'f');
    file_ = open(path.c_str(), O_RDONLY);
  }
  void TearDown() override { close(file_); }

  // Whether this process has the page, which is the top bit of its entry.
  bool IsPresent(const char* address) const {
    const int entries = open("/proc/self/pagemap", O_RDONLY);
    uint64_t entry = 0;
    EXPECT_EQ(
        pread(entries, &entry, sizeof(entry),
              reinterpret_cast<uintptr_t>(address) / page_ * sizeof(entry)),
        8);
    close(entries);
    return entry >> 63 != 0;
  }

  const size_t page_ = sysconf(_SC_PAGESIZE);
  const size_t size_ = 4 * page_;
  int file_ = -1;
};

TEST_F(PagesTest, ReleasesTheWholePagesOfASharedFile) {
  const auto* const data = static_cast<const char*>(
      mmap(nullptr, size_, PROT_READ, MAP_SHARED | MAP_POPULATE, file_, 0));
  const absl::string_view bytes(data, size_);
  ReleasePages(bytes.substr(1, 2 * page_));
  EXPECT_TRUE(IsPresent(data));
  EXPECT_FALSE(IsPresent(data + page_));
  EXPECT_TRUE(IsPresent(data + 2 * page_));
  EXPECT_EQ(bytes, std::string(size_, 'f'));
}

TEST_F(PagesTest, MapsOnlyWhatCannotChangeAgain) {
  FileMapper mapper;
  for (const int flags : {MAP_PRIVATE, MAP_PRIVATE | MAP_ANONYMOUS}) {
    const void* const data = mmap(nullptr, size_, PROT_READ, flags, file_, 0);
    EXPECT_EQ(mapper.MapAgain({static_cast<const char*>(data), size_}),
              nullptr);
  }
  const void* const writable = mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT_EQ(mapper.MapAgain({static_cast<const char*>(writable), size_}),
            nullptr);
}

TEST_F(PagesTest, ASecondMappingTakesNoMemoryAndCanBecomeACopy) {
  auto* const data =
      static_cast<char*>(mmap(nullptr, size_, PROT_READ, MAP_SHARED, file_, 0));
  ASSERT_EQ(mlock(data, size_), 0);
  const Pages again = FileMapper().MapAgain({data + 7, size_ - 7});
  munmap(data, size_);
  ASSERT_NE(again, nullptr);
  EXPECT_FALSE(IsPresent(again.get()));
  ASSERT_TRUE(MakePrivate({again.get(), size_ - 7}));
  *again = 'c';
  EXPECT_EQ(std::string(again.get(), size_ - 7),
            'c' + std::string(size_ - 8, 'f'));
}

}  // namespace
}  // namespace narrowmm::llama_cpp
