#include "narrowmm/formats/settings.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/formats/json_events.h"

namespace narrowmm::internal {
namespace {

constexpr size_t kMostBytes = 4 << 20;
constexpr size_t kMostDepth = 64;

class TreeBuilder final : public JsonEvents {
 public:
  TreeBuilder() : JsonEvents("it") {}

  Settings TakeRoot() { return std::move(open_[0].items[0]); }

  bool boolean(bool value) override { return Add(value); }
  bool number_unsigned(uint64_t number) override {
    return Add(static_cast<double>(number));
  }
  bool number_integer(int64_t number) override {
    return Add(static_cast<double>(number));
  }
  bool number_float(double number, const std::string& /*text*/) override {
    return Add(number);
  }
  bool string(std::string& text) override { return Add(text); }
  bool key(std::string& name) override {
    name_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) override { return Open(); }
  bool start_array(size_t /*size*/) override { return Open(); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

 private:
  bool Other() override { return Add({}); }

  bool Add(decltype(Settings::value) value) {
    open_.back().items.push_back(
        {std::exchange(name_, {}), std::move(value), {}});
    return true;
  }

  bool Open() {
    open_.push_back({std::exchange(name_, {}), {}, {}});
    return open_.size() <= kMostDepth || Check(Invalid("it nests too deeply"));
  }

  bool Close() {
    open_[open_.size() - 2].items.push_back(std::move(open_.back()));
    open_.pop_back();
    return true;
  }

  // The first holds the root.
  std::vector<Settings> open_ = std::vector<Settings>(1);
  std::string name_;
};

}  // namespace

absl::Status Settings::CheckSize(absl::string_view text) {
  return text.size() <= kMostBytes ? absl::OkStatus()
                                   : Invalid("it is larger than 4 MiB");
}

absl::StatusOr<Settings> Settings::Parse(absl::string_view text) {
  NARROWMM_RETURN_IF_ERROR(CheckSize(text));
  TreeBuilder builder;
  NARROWMM_RETURN_IF_ERROR(builder.Read(text));
  return builder.TakeRoot();
}

const Settings* Settings::Find(absl::string_view key) const {
  // As in Python, the last of a repeated key counts.
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (item->name != key) continue;
    return item->value.index() == 0 && item->items.empty() ? nullptr : &*item;
  }
  return nullptr;
}

}  // namespace narrowmm::internal
