#include "narrowmm/formats/file.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

namespace fs = std::filesystem;
using test::FailsWith;
using test::Must;

fs::path NewFolder() {
  fs::path folder =
      fs::path(::testing::TempDir()) /
      ::testing::UnitTest::GetInstance()->current_test_info()->name();
  fs::remove_all(folder);
  fs::create_directory(folder);
  return folder;
}

TEST(FileTest, ReadsWhatWasWritten) {
  const std::string path = NewFolder() / "file";
  ASSERT_OK(WriteFile(path, {}));
  EXPECT_EQ(Must(MappedFile::Open(path)).bytes(), "");
  ASSERT_OK(WriteFile(path, {"one", "", "two"}));
  EXPECT_EQ(Must(MappedFile::Open(path)).bytes(), "onetwo");
}

TEST(FileTest, ErrorsNameThePathAndTheCause) {
  const fs::path folder = NewFolder();
  EXPECT_THAT(MappedFile::Open(folder / "a\nb"),
              FailsWith("a\\nb\": No such file"));
  EXPECT_THAT(MappedFile::Open(folder), FailsWith("not a regular file"));
  EXPECT_THAT(WriteFile(folder, {"x"}), FailsWith("Is a directory"));
  EXPECT_THAT(WriteFile(folder / "no" / "file", {"x"}),
              FailsWith("No such file"));
}

TEST(FileTest, ReplacingKeepsLinksAndPermissions) {
  const fs::path folder = NewFolder();
  ASSERT_OK(WriteFile(folder / "file", {"old"}));
  fs::permissions(folder / "file", fs::perms::owner_all);
  fs::create_symlink("file", folder / "link");
  ASSERT_OK(WriteFile(folder / "link", {"new"}));
  EXPECT_EQ(Must(MappedFile::Open(folder / "file")).bytes(), "new");
  EXPECT_EQ(fs::status(folder / "file").permissions(), fs::perms::owner_all);
}

TEST(FileTest, AReadOnlyFileOrACachesIsNotReplaced) {
  const fs::path folder = NewFolder();
  const auto refusal = [&](const fs::path& file, const fs::path& link) {
    fs::create_directories((folder / file).parent_path());
    std::ofstream(folder / file) << "old";
    if (file == "locked") fs::permissions(folder / file, fs::perms::owner_read);
    if (link != file) fs::create_symlink(file, folder / link);
    absl::Status status = WriteFile(folder / link, {"new"});
    EXPECT_EQ(Must(MappedFile::Open(folder / link)).bytes(), "old");
    return status;
  };
  EXPECT_THAT(refusal("locked", "locked"), FailsWith("is read-only"));
  EXPECT_THAT(refusal("blobs/1a", "a"), FailsWith("shared cache"));
  EXPECT_THAT(refusal("tagged/CACHEDIR.TAG", "b"), FailsWith("shared cache"));
  EXPECT_THAT(refusal("models--a/blobs/2b", "models--a/blobs/2b"),
              FailsWith("shared cache"));
  fs::create_symlink("gone", folder / "c");
  EXPECT_THAT(WriteFile(folder / "c", {"new"}), FailsWith("link to nothing"));
}

TEST(FileTest, AFailedWriteKeepsTheOldFileAndLeavesNoOther) {
  const fs::path folder = NewFolder();
  ASSERT_OK(WriteFile(folder / "file", {"old"}));
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status =
      WriteFile(folder / "file", {std::string(200, 'x')});
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(status, FailsWith("File too large"));
  EXPECT_EQ(Must(MappedFile::Open(folder / "file")).bytes(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

}  // namespace
}  // namespace narrowmm
