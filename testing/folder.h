// A folder for the files of one test.

#ifndef NARROWMM_TESTING_FOLDER_H_
#define NARROWMM_TESTING_FOLDER_H_

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "gtest/gtest.h"

namespace narrowmm::test {

class FolderTest : public ::testing::Test {
 protected:
  FolderTest() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directory(folder_);
  }

  // Makes the folders on the way too.
  void Write(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
  }

  std::string Read(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(folder_ / name, std::ios::binary).rdbuf();
    return bytes.str();
  }

  const std::filesystem::path folder_ =
      std::filesystem::path(::testing::TempDir()) / "folder";
};

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_FOLDER_H_
