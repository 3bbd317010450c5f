#include "narrowmm/formats/model_paths.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/restated.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::internal {
namespace {

bool LiesWithin(const std::string& path, const std::string& folder) {
  return absl::StartsWith(InFolder(path, ""), InFolder(folder, ""));
}

// The cache has models--NAME/blobs/HASH beside models--NAME/snapshots/REVISION.
// A folder that was downloaded with links leads there too.
bool IsCachedBlob(const std::string& file, const std::string& folder) {
  const std::string blobs = FolderOf(file);
  return IsHubBlob(file) ||
         (NameOf(blobs) == "blobs" && LiesWithin(folder, FolderOf(blobs)));
}

}  // namespace

absl::StatusOr<Listing> ListFolder(const std::string& folder) {
  NARROWMM_ASSIGN_OR_RETURN(const auto names, NamesIn(folder));
  Listing listing;
  for (const std::string& name : names) {
    bool& is_packed = listing[name];
    if (absl::EndsWith(name, ".safetensors")) {
      const absl::StatusOr<MappedFile> file =
          MappedFile::Open(InFolder(folder, name));
      is_packed = file.ok() && LooksLikePackedModel(file->bytes());
    }
  }
  return listing;
}

absl::StatusOr<std::string> MainFileOf(const std::string& folder,
                                       const Listing& listing) {
  // As Hugging Face's own loader prefers them.
  for (const char* usual :
       {"model.safetensors", "model.safetensors.index.json"}) {
    if (listing.count(usual) != 0) return InFolder(folder, usual);
  }

  std::set<std::string> models;
  std::set<std::string> packed;
  std::string stray;
  for (const auto& [name, is_packed] : listing) {
    // macOS leaves a hidden twin beside each file that it copies.
    if (absl::StartsWith(name, ".")) continue;
    const bool is_gguf = absl::EndsWith(name, ".gguf");
    const std::optional<ShardName> shard = ShardName::Of(name);
    if (shard.has_value() && !(is_gguf && shard->number == 1)) {
      stray = name;
    } else if (is_gguf || absl::EndsWith(name, ".safetensors") ||
               absl::EndsWith(name, ".safetensors.index.json")) {
      (is_packed ? packed : models).insert(name);
    }
  }
  if (models.empty()) models = packed;
  const std::string shown = Quoted(folder);
  if (models.size() > 1) {
    return Invalid("the folder ", shown, " has several models, such as ",
                   Quoted(*models.begin()), " and ", Quoted(*models.rbegin()),
                   "; name one");
  }
  if (models.size() == 1) return InFolder(folder, *models.begin());
  const std::optional<ShardName> shard = ShardName::Of(stray);
  if (!shard.has_value()) {
    return absl::NotFoundError(
        absl::StrCat("the folder ", shown, " has no safetensors or GGUF file"));
  }
  return absl::NotFoundError(absl::StrCat(
      "the folder ", shown, " has the shard ", Quoted(stray), ", but not ",
      Quoted(shard->start + (absl::EndsWith(stray, ".gguf")
                                 ? GgufEnding(0, shard->count)
                                 : ".safetensors.index.json"))));
}

std::optional<ShardName> ShardName::Of(const std::string& name) {
  absl::string_view stem = name;
  const bool has_tensors = absl::ConsumeSuffix(&stem, ".gguf") ||
                           absl::ConsumeSuffix(&stem, ".safetensors");
  const std::vector<absl::string_view> words = absl::StrSplit(stem, '-');
  ShardName shard = {};
  if (!has_tensors || words.size() < 4 || words.end()[-2] != "of" ||
      !absl::SimpleAtoi(words.end()[-3], &shard.number) ||
      !absl::SimpleAtoi(words.back(), &shard.count)) {
    return std::nullopt;
  }
  shard.start = absl::StrJoin(words.begin(), words.end() - 3, "-");
  return shard;
}

std::string GgufEnding(int index, int count) {
  return absl::StrCat("-", absl::Dec(index + 1, absl::kZeroPad5), "-of-",
                      absl::Dec(count, absl::kZeroPad5), ".gguf");
}

absl::Status CheckBeside(const std::string& index, const std::string& shard) {
  NARROWMM_ASSIGN_OR_RETURN(const std::string folder,
                            RealPath(FolderOf(index)));
  NARROWMM_ASSIGN_OR_RETURN(const std::string target, RealPath(shard));
  if (LiesWithin(target, folder) || IsCachedBlob(target, folder)) {
    return absl::OkStatus();
  }
  return Invalid("its shard ", Quoted(shard),
                 " is a link that leads outside its folder");
}

}  // namespace narrowmm::internal
