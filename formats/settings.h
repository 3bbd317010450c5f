// A small JSON file as a tree. The JSON library's own tree allocates as it is
// freed, and so would end the program when memory runs out.

#ifndef NARROWMM_FORMATS_SETTINGS_H_
#define NARROWMM_FORMATS_SETTINGS_H_

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {

struct Settings {
  // Parse does this first.
  static absl::Status CheckSize(absl::string_view text);
  static absl::StatusOr<Settings> Parse(absl::string_view text);

  // Null if the key is absent, or its value is null or has no items.
  const Settings* Find(absl::string_view key) const;

  // T is one of the types of `value`.
  template <typename T>
  absl::StatusOr<T> Get(absl::string_view key, T otherwise) const {
    const Settings* const found = Find(key);
    if (found == nullptr) return otherwise;
    if (const T* own = std::get_if<T>(&found->value)) return *own;
    return Invalid(key, " has a value of the wrong type");
  }
  absl::StatusOr<std::string> Text(absl::string_view key,
                                   std::string otherwise = "") const {
    return Get(key, std::move(otherwise));
  }

  std::string name;  // In an object.
  std::variant<std::monostate, bool, double, std::string> value;
  std::vector<Settings> items;  // Of an array or an object.
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_SETTINGS_H_
