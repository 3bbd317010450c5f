#include "narrowmm/formats/output.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/model_paths.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/restated.h"
#include "narrowmm/internal/os/draft.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm {
namespace {

// In the order of OutputKind.
constexpr struct {
  const char* name;
  bool (*looks_like)(absl::string_view bytes);
} kKinds[] = {{"an npy file", LooksLikeNpy},
              {"packed weights", LooksLikePacked},
              {"a packed model", internal::LooksLikePackedModel}};

template <typename... Pieces>
absl::Status Refuse(const std::string& path, const Pieces&... reason) {
  return Invalid("cannot write ", Quoted(path), ", which ", reason...);
}

// Under any name.
bool IsAmong(const std::string& path, const std::vector<std::string>& inputs) {
  return std::any_of(inputs.begin(), inputs.end(), [&](const auto& input) {
    return internal::IsSameFile(path, input);
  });
}

absl::Status CheckOldFile(const std::string& path, OutputKind kind,
                          const std::vector<std::string>& inputs) {
  if (IsAmong(path, inputs)) return Refuse(path, "this command reads");
  NARROWMM_RETURN_IF_ERROR(internal::CheckReplaceable(path));
  const absl::StatusOr<MappedFile> old = MappedFile::Open(path);
  if (absl::IsNotFound(old.status())) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(old.status());
  const auto& [name, looks_like] = kKinds[static_cast<int>(kind)];
  if (old->bytes().empty() || looks_like(old->bytes())) return absl::OkStatus();
  return Refuse(path, "exists, and is not ", name);
}

bool HasTensors(const std::string& name) {
  return absl::EndsWith(name, ".safetensors") || absl::EndsWith(name, ".gguf");
}

absl::Status CheckFolder(const std::string& path, OutputKind kind,
                         const std::vector<std::string>& inputs) {
  const std::string name = internal::NameOf(path);
  const std::string folder = internal::FolderOf(path);
  // A folder that cannot be listed stands for no model.
  internal::Listing listing =
      internal::ListFolder(folder).value_or(internal::Listing());
  const bool has_model =
      std::any_of(listing.begin(), listing.end(),
                  [](const auto& entry) { return HasTensors(entry.first); });
  const bool is_module = name == "model.safetensors" &&
                         internal::Exists(folder + "/../modules.json") &&
                         internal::Exists(folder + "/config.json");
  if (is_module || (has_model && (absl::EndsWith(name, ".json") ||
                                  internal::ShardName::Of(name).has_value()))) {
    return Refuse(path, "would be taken for a file of the model beside it");
  }

  const absl::StatusOr<std::string> before =
      internal::MainFileOf(folder, listing);
  const bool holds_sources =
      std::any_of(listing.begin(), listing.end(), [](const auto& entry) {
        return HasTensors(entry.first) && !entry.second;
      });
  listing[name] = kind == OutputKind::kPackedModel;
  const absl::StatusOr<std::string> after =
      internal::MainFileOf(folder, listing);
  const bool is_same =
      after.ok() ? before.ok() && *after == *before : !before.ok();
  // A folder may collect packed models. It is then an error to open it as one.
  const bool only_collects = !holds_sources && !IsAmong(folder, inputs) &&
                             !(before.ok() && after.ok());
  if (is_same || only_collects) return absl::OkStatus();
  return Refuse(path, "would change what its folder stands for");
}

}  // namespace

absl::Status CheckOutput(const std::string& path, OutputKind kind,
                         const std::vector<std::string>& inputs) {
  // A pipe or a terminal has no contents to lose.
  if (internal::IsPipeOrTerminal(path)) return absl::OkStatus();
  NARROWMM_RETURN_IF_ERROR(CheckOldFile(path, kind, inputs));
  return CheckFolder(path, kind, inputs);
}

}  // namespace narrowmm
