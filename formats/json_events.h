// Reading JSON as events, because a tree of a hostile file could need fifty
// times its size.

#ifndef NARROWMM_FORMATS_JSON_EVENTS_H_
#define NARROWMM_FORMATS_JSON_EVENTS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "narrowmm/base/status.h"
#include "nlohmann/json.hpp"

namespace narrowmm::internal {

// Sends the values that no reader here wants to Other. The methods' names are
// the library's, and each returns whether to go on.
class JsonEvents : public nlohmann::json::json_sax_t {
 public:
  // `what` is the text's name in an error.
  explicit JsonEvents(const char* what) : what_(what) {}

  absl::Status Read(absl::string_view text) {
    nlohmann::json::sax_parse(text.begin(), text.end(), this);
    return status_;
  }

  bool null() override { return Other(); }
  bool boolean(bool /*value*/) override { return Other(); }
  bool number_unsigned(uint64_t /*number*/) override { return Other(); }
  bool number_integer(int64_t /*number*/) override { return Other(); }
  bool number_float(double /*number*/, const std::string& /*text*/) override {
    return Other();
  }
  bool binary(binary_t& /*bytes*/) override { return Other(); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return Check(Invalid(what_, " is not valid JSON at its byte ", position));
  }

 protected:
  virtual bool Other() = 0;

  bool Check(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }

 private:
  const char* what_;
  absl::Status status_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_FORMATS_JSON_EVENTS_H_
