#include "narrowmm/formats/model_paths.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "narrowmm/formats/descriptor.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm::internal {
namespace {

namespace fs = std::filesystem;

// Of a name such as "model-00002-of-00003.gguf", "00002". Empty for others.
std::string PartNumber(const fs::path& name) {
  constexpr size_t kLength = sizeof("-00002-of-00003") - 1;
  const std::string stem = name.stem();
  const std::string end =
      stem.substr(stem.size() - std::min(stem.size(), kLength));
  const bool numbered =
      end.size() == kLength && end[0] == '-' && end.substr(6, 4) == "-of-";
  return numbered ? end.substr(1, 5) : "";
}

bool LiesWithin(const fs::path& path, const fs::path& folder) {
  return *path.lexically_relative(folder).begin() != "..";
}

// The cache has models--NAME/blobs/HASH beside models--NAME/snapshots/REVISION.
// A folder that was downloaded with links leads there too.
bool IsCachedBlob(const fs::path& file, const fs::path& folder) {
  const fs::path blobs = file.parent_path();
  const fs::path model = blobs.parent_path();
  return blobs.filename() == "blobs" &&
         (LiesWithin(folder, model) ||
          absl::StartsWith(model.filename().native(), "models--"));
}

}  // namespace

absl::StatusOr<fs::path> MainFileOf(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  if (error) return Cannot("list", folder, error.value());
  // As Hugging Face's own loader prefers them.
  for (const char* usual :
       {"model.safetensors", "model.safetensors.index.json"}) {
    if (names.count(usual) != 0) return folder / usual;
  }

  std::set<std::string> models;
  std::string stray;
  for (const std::string& name : names) {
    // macOS leaves a hidden twin beside each file that it copies.
    if (name[0] == '.') continue;
    const bool is_gguf = absl::EndsWith(name, ".gguf");
    const bool has_tensors = is_gguf || absl::EndsWith(name, ".safetensors");
    const std::string part = has_tensors ? PartNumber(name) : "";
    if (!part.empty() && !(is_gguf && part == "00001")) {
      stray = name;
    } else if (has_tensors || absl::EndsWith(name, ".safetensors.index.json")) {
      models.insert(name);
    }
  }
  const std::string shown = Quoted(folder.native());
  if (models.size() > 1) {
    return Invalid("the folder ", shown, " has several models, such as ",
                   Quoted(*models.begin()), " and ", Quoted(*models.rbegin()),
                   "; name one");
  }
  if (models.size() == 1) return folder / *models.begin();
  if (stray.empty()) {
    return absl::NotFoundError(
        absl::StrCat("the folder ", shown, " has no safetensors or GGUF file"));
  }
  const std::string start =
      fs::path(stray).stem().native().substr(0, stray.rfind("-of-") - 6);
  return absl::NotFoundError(absl::StrCat(
      "the folder ", shown, " has the part ", Quoted(stray), ", but not ",
      Quoted(
          absl::EndsWith(stray, ".gguf")
              ? absl::StrCat(start, "-00001", stray.substr(stray.rfind("-of-")))
              : start + ".safetensors.index.json")));
}

std::string GgufEnding(int index, int count) {
  return absl::StrCat("-", absl::Dec(index + 1, absl::kZeroPad5), "-of-",
                      absl::Dec(count, absl::kZeroPad5), ".gguf");
}

absl::Status CheckBeside(const fs::path& index, const fs::path& part) {
  std::error_code error;
  const fs::path folder =
      fs::canonical(index.has_parent_path() ? index.parent_path() : ".", error);
  if (error) return Cannot("open", index, error.value());
  const fs::path target = fs::canonical(part, error);
  if (error) return Cannot("open", part, error.value());
  if (LiesWithin(target, folder) || IsCachedBlob(target, folder)) {
    return absl::OkStatus();
  }
  return Invalid("its part ", Quoted(part.native()),
                 " is a link that leads outside its folder");
}

}  // namespace narrowmm::internal
