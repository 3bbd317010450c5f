#include "narrowmm/formats/safetensors_index.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/json_events.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::internal {
namespace {

constexpr size_t kMaxPathBytes = 4096;

class IndexReader final : public JsonEvents {
 public:
  IndexReader() : JsonEvents("the index") {}

  absl::StatusOr<WeightMap> Parse(absl::string_view text) && {
    NARROWMM_RETURN_IF_ERROR(Read(text));
    if (!map_.empty()) return std::move(map_);
    return Invalid(
        "the JSON is no safetensors index: it has no weight_map that lists a "
        "tensor");
  }

  bool start_object(size_t /*size*/) override { return Other() && Enter(); }
  bool start_array(size_t /*size*/) override {
    in_map_ &= depth_ > 1;
    return Other() && Enter();
  }
  bool end_object() override { return --depth_, true; }
  bool end_array() override { return --depth_, true; }

  bool key(std::string& text) override {
    if (depth_ == 1) in_map_ = text == "weight_map";
    key_ = std::move(text);
    return true;
  }

  bool string(std::string& text) override {
    return !AtEntry() || Check(Add(text));
  }

 private:
  bool AtEntry() const { return in_map_ && depth_ == 2; }
  bool Enter() { return ++depth_, true; }

  bool Other() override {
    return !AtEntry() || Check(Refuse("no file's name"));
  }

  template <typename... Pieces>
  absl::Status Refuse(const Pieces&... pieces) const {
    return Invalid("the index gives tensor ", Quoted(key_), " ", pieces...);
  }

  absl::Status Add(const std::string& text) {
    if (text.empty() || text.size() > kMaxPathBytes ||
        absl::StrContains(text, '\0')) {
      return Refuse("no file's name");
    }
    const std::optional<std::string> path = Downward(text);
    if (!path.has_value()) {
      return Refuse("the file ", Quoted(text), ", which is outside its folder");
    }
    if (map_.size() == kMaxNames) {
      return Invalid("the index has more than the limit of ", kMaxNames,
                     " tensors");
    }
    const bool agrees = map_.emplace(key_, *path).first->second == *path;
    return agrees ? absl::OkStatus() : Refuse("two files");
  }

  WeightMap map_;
  int64_t depth_ = 0;
  bool in_map_ = false;
  std::string key_;
};

}  // namespace

bool LooksLikeIndex(absl::string_view bytes) {
  // A safetensors file may start with a brace too, but then comes a zero.
  const absl::string_view start = bytes.substr(0, 4096);
  return !absl::StrContains(start.substr(0, 8), '\0') &&
         absl::StartsWith(absl::StripLeadingAsciiWhitespace(
                              absl::StripPrefix(start, "\xEF\xBB\xBF")),
                          "{");
}

absl::StatusOr<WeightMap> ParseIndex(absl::string_view bytes) {
  if (bytes.size() > kMaxJsonBytes) {
    return Invalid("the index has ", bytes.size(), " bytes; the limit is ",
                   kMaxJsonBytes);
  }
  return CatchOutOfMemory([&] { return IndexReader().Parse(bytes); });
}

}  // namespace narrowmm::internal
