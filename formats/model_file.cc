#include "narrowmm/formats/model_file.h"

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "narrowmm/formats/model_paths.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/safetensors_index.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensors.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/runtime/status.h"

namespace narrowmm {

namespace fs = std::filesystem;
using internal::GgufEnding;
using internal::InFile;
using internal::Invalid;
using internal::Quoted;

absl::StatusOr<ModelFile> ModelFile::Open(const std::string& path) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<ModelFile> {
    fs::path main = path;
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
      NARROWMM_ASSIGN_OR_RETURN(main, internal::MainFileOf(path));
    }
    ModelFile model;
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, model.Map(main));
    NARROWMM_RETURN_IF_ERROR(InFile(main, model.ReadMain(main, bytes)));
    return model;
  });
}

absl::StatusOr<absl::string_view> ModelFile::Map(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(files_.emplace_back(), MappedFile::Open(path));
  paths_.push_back(path);
  return files_.back().bytes();
}

absl::Status ModelFile::Add(Tensor tensor) {
  if (tensors_.size() == internal::kMaxNames) {
    return Invalid("the model has more than the limit of ", internal::kMaxNames,
                   " tensors");
  }
  if (!places_.emplace(tensor.name, tensors_.size()).second) {
    return Invalid("tensor ", Quoted(tensor.name), " is in two parts");
  }
  tensors_.push_back(std::move(tensor));
  return absl::OkStatus();
}

absl::Status ModelFile::AddAll(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) {
    NARROWMM_RETURN_IF_ERROR(Add(std::move(tensor)));
  }
  return absl::OkStatus();
}

absl::Status ModelFile::ReadMain(const std::string& path,
                                 absl::string_view bytes) {
  if (internal::LooksLikeIndex(bytes)) return ReadIndexed(path, bytes);
  if (LooksLikeGguf(bytes)) return ReadGguf(path, bytes);
  if (!bytes.empty() && !LooksLikeTensors(bytes)) {
    return internal::UnknownFormat(bytes);
  }
  NARROWMM_ASSIGN_OR_RETURN(auto tensors, ParseTensors(bytes));
  return AddAll(std::move(tensors));
}

absl::Status ModelFile::ReadIndexed(const std::string& path,
                                    absl::string_view index) {
  NARROWMM_ASSIGN_OR_RETURN(const auto homes, internal::ParseIndex(index));
  std::set<std::string> parts;
  for (const auto& [name, part] : homes) parts.insert(part);
  for (const std::string& part : parts) {
    const std::string part_path = fs::path(path).parent_path() / part;
    NARROWMM_RETURN_IF_ERROR(internal::CheckBeside(path, part_path));
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(part_path));
    if (!LooksLikeSafetensors(bytes)) {
      return InFile(part, internal::UnknownFormat(bytes, "a safetensors file"));
    }
    NARROWMM_ASSIGN_OR_RETURN(auto tensors,
                              InFile(part, ParseSafetensors(bytes)));
    for (Tensor& tensor : tensors) {
      const auto home = homes.find(tensor.name);
      if (home != homes.end() && home->second != part) continue;
      NARROWMM_RETURN_IF_ERROR(Add(std::move(tensor)));
    }
  }
  for (const auto& [name, part] : homes) {
    if (places_.count(name) == 0) {
      return Invalid("the index puts tensor ", Quoted(name), " in ",
                     Quoted(part), ", which does not have it");
    }
  }
  return absl::OkStatus();
}

absl::Status ModelFile::ReadGguf(const std::string& path,
                                 absl::string_view first) {
  NARROWMM_ASSIGN_OR_RETURN(const Gguf gguf, Gguf::Parse(first));
  gguf_ = gguf;
  NARROWMM_RETURN_IF_ERROR(AddAll(gguf.TensorsWithData()));
  const double claimed = gguf.Number("split.count").value_or(1);
  if (!(claimed > 1)) return absl::OkStatus();
  if (claimed > UINT16_MAX) {
    return Invalid("it claims ", claimed, " parts; the limit is ", UINT16_MAX);
  }
  const auto count = static_cast<int>(claimed);
  const double own = gguf.Number("split.no").value_or(0);
  absl::string_view start = path;
  if (own != 0 || !absl::ConsumeSuffix(&start, GgufEnding(0, count))) {
    completeness_ = InFile(
        path, Invalid("this is only part ", own + 1, " of ", count,
                      "; for all, open the first under a name that ends in ",
                      GgufEnding(0, count)));
    return absl::OkStatus();
  }

  for (int i = 1; i < count; ++i) {
    const std::string part_path = absl::StrCat(start, GgufEnding(i, count));
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(part_path));
    NARROWMM_ASSIGN_OR_RETURN(const Gguf part,
                              InFile(part_path, Gguf::Parse(bytes)));
    if (part.Number("split.no").value_or(0) != i) {
      return Invalid(Quoted(part_path), " is not part ", i + 1, " of a model");
    }
    NARROWMM_RETURN_IF_ERROR(AddAll(part.TensorsWithData()));
  }
  const auto found = static_cast<double>(tensors_.size());
  const double stated = gguf.Number("split.tensors.count").value_or(found);
  if (stated == found) return absl::OkStatus();
  return Invalid("its parts have ", found, " tensors, but it says ", stated,
                 ": they may be of different models");
}

absl::StatusOr<const Tensor*> ModelFile::Find(absl::string_view name) const {
  const auto place = places_.find(std::string(name));
  if (place != places_.end()) return &tensors_[place->second];
  return absl::NotFoundError(absl::StrCat("there is no tensor ", Quoted(name),
                                          completeness_.ok() ? "" : ": ",
                                          completeness_.message()));
}

}  // namespace narrowmm
