// The inputs and hashes that the tests of every release share. No value here
// may change.

#ifndef NARROWMM_TESTING_RELEASED_FIXTURE_H_
#define NARROWMM_TESTING_RELEASED_FIXTURE_H_

#include <sys/wait.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/narrowmm.h"

// Outside namespace narrowmm, so that names are looked up as in a user's code.
namespace released {

using narrowmm::DenseWeights;
using narrowmm::MatrixView;
using Floats = MatrixView<float>;

#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())

// M and N leave partial tiles, and K is a multiple of every GGUF block.
constexpr int64_t kM = 5;
constexpr int64_t kN = 40;
constexpr int64_t kK = 256;

template <typename T>
absl::Span<T> Flat(MatrixView<T> m) {
  return absl::Span<T>(m.data(), m.rows() * m.cols());
}

template <typename T>
absl::string_view Bytes(MatrixView<T> m) {
  return {reinterpret_cast<const char*>(m.data()), Flat(m).size() * sizeof(T)};
}

// FNV-1a.
inline std::string Hash(absl::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return absl::StrCat(absl::Hex(hash, absl::kZeroPad16));
}

// The hash of a call's output, or its error, which then shows in the failure.
template <typename T>
std::string Hash(const absl::Status& status, MatrixView<T> out) {
  return status.ok() ? Hash(Bytes(out)) : status.ToString();
}

// It makes its own inputs: a shared helper may change, and the standard
// library's distributions differ among implementations.
class ReleasedTest : public testing::Test {
 protected:
  // Zeros that last as long as the test, aligned as packed weights must be.
  template <typename T = float>
  MatrixView<T> New(int64_t rows, int64_t cols) {
    const size_t size = rows * cols * sizeof(T);
    size_t room = size + 64;
    void* data = memory_.emplace_back(room).data();
    return {static_cast<T*>(std::align(64, size, data, room)), rows, cols};
  }

  // Multiples of 2^-15 in [-1, 1), so that making them rounds nothing.
  Floats Random(int64_t rows, int64_t cols) {
    const Floats m = New(rows, cols);
    for (float& value : Flat(m)) value = (Next() - 32768) / 32768.0f;
    return m;
  }

  MatrixView<uint8_t> Codes(int64_t rows, int64_t cols, int mask = 0xFF) {
    const MatrixView<uint8_t> m = New<uint8_t>(rows, cols);
    for (uint8_t& code : Flat(m)) code = Next() & mask;
    return m;
  }

  // With bit 6 of each byte clear, the scales of any GGUF type are finite.
  absl::string_view Blocks(int64_t rows, int64_t row_bytes) {
    return Bytes(Codes(rows, row_bytes, 0xBF));
  }

  // The hash of x_, or of as many of its columns as fit, times the weights.
  template <typename Weights>
  std::string Product(const absl::StatusOr<Weights>& weights) {
    if (!weights.ok()) return weights.status().ToString();
    const Floats y = New(kM, weights->rows());
    return Hash(MatMul(x_.Cols(0, weights->cols()), *weights, y), y);
  }

 private:
  int Next() {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<int>(state_ >> 48);
  }

  uint64_t state_ = 1;
  std::vector<std::vector<char>> memory_;

 protected:
  const Floats x_ = Random(kM, kK);
  const Floats w_ = Random(kN, kK);
  const Floats y_ = New(kM, kN);
};

inline narrowmm_matrix ForC(Floats m) {
  return {m.data(), NARROWMM_F32, m.rows(), m.cols(), 0};
}

inline narrowmm::MappedFile Stored(absl::string_view name) {
  return narrowmm::MappedFile::Open(absl::StrCat("testing/golden/", name))
      .value();
}

// Each test has a folder with the files that the documents' commands name.
class ReleasedCliTest : public ReleasedTest {
 protected:
  ReleasedCliTest() {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_ + "gpt2");
    Save("x.npy", absl::StrCat(narrowmm::NpyHeader({kM, kK}), Bytes(x_)));
    Save("model.safetensors", Safetensors({{"fc.weight", w_}}));
    Save("gpt2/model.safetensors",
         Safetensors({{"wte.weight", w_}, {kLayer, Random(kK, 64)}}));
  }

  static constexpr char kLayer[] = "h.0.mlp.c_fc.weight";

  static std::string LittleEndian(uint64_t value, size_t size = 8) {
    return {reinterpret_cast<const char*>(&value), size};
  }

  struct Entry {
    const char* name;
    Floats values;
  };
  static std::string Safetensors(const std::vector<Entry>& entries) {
    std::string header, data;
    for (const auto& [name, m] : entries) {
      absl::StrAppend(&header, header.empty() ? "{\"" : ",\"", name,
                      R"(":{"dtype":"F32","shape":[)", m.rows(), ",", m.cols(),
                      R"(],"data_offsets":[)", data.size(), ",",
                      data.size() + Bytes(m).size(), "]}");
      absl::StrAppend(&data, Bytes(m));
    }
    return LittleEndian(header.size() + 1) + header + "}" + data;
  }

  // Version 3, with no keys and one N x K tensor of Q6_K, whose id is 14.
  std::string Gguf(const std::string& name) {
    std::string header = absl::StrCat(
        "GGUF", LittleEndian(3, 4), LittleEndian(1), LittleEndian(0),
        LittleEndian(name.size()), name, LittleEndian(2, 4), LittleEndian(kK),
        LittleEndian(kN), LittleEndian(14, 4), LittleEndian(0));
    header.resize((header.size() + 31) / 32 * 32);
    return absl::StrCat(header, Blocks(kN, 210));
  }

  void Save(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder_ + name, std::ios::binary) << bytes;
  }

  // Returns what the CLI printed. A shell reads the arguments, as for a user.
  std::string Cli(const std::string& arguments, int expected_status = 0) const {
    const std::string command =
        absl::StrCat("cd '", folder_, "' && \"$OLDPWD/$NARROWMM\" ", arguments);
    FILE* pipe = popen(command.c_str(), "r");  // NOLINT(*-command-processor)
    std::string printed;
    for (int c; pipe != nullptr && (c = std::fgetc(pipe)) != EOF;) {
      printed.push_back(static_cast<char>(c));
    }
    const int status = pipe == nullptr ? -1 : pclose(pipe);
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == expected_status)
        << arguments;
    return printed;
  }

  // The hash of the values that `multiply` writes.
  std::string Multiply(const std::string& weights) const {
    std::filesystem::remove(folder_ + "y.npy");
    Cli("multiply " + weights + " --input x.npy --output y.npy");
    const auto y = narrowmm::MappedFile::Open(folder_ + "y.npy");
    if (!y.ok()) return y.status().ToString();
    return Hash(narrowmm::ParseNpy(y->bytes()).value().data);
  }

  const std::string folder_ = testing::TempDir() + "released/";
};

}  // namespace released

#endif  // NARROWMM_TESTING_RELEASED_FIXTURE_H_
