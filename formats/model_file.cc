#include "narrowmm/formats/model_file.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/layers.h"
#include "narrowmm/formats/model_paths.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/orders.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/formats/restated.h"
#include "narrowmm/formats/safetensors.h"
#include "narrowmm/formats/safetensors_index.h"
#include "narrowmm/formats/scales.h"
#include "narrowmm/formats/tensor_size.h"
#include "narrowmm/formats/tensors.h"
#include "narrowmm/formats/where.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm {

using internal::Beside;
using internal::GgufEnding;
using internal::InFile;
using internal::WeightMap;

namespace {

// Sentence Transformers keeps a module's weights in a folder such as 2_Dense.
absl::Status CheckModules(const std::string& folder,
                          const internal::Listing& listing) {
  if (listing.count("modules.json") == 0) return absl::OkStatus();
  for (const auto& [name, is_packed] : listing) {
    for (const char* weights : {"model.safetensors", "pytorch_model.bin"}) {
      if (absl::ascii_isdigit(name[0]) &&
          internal::Exists(absl::StrCat(folder, "/", name, "/", weights))) {
        return InFile(
            folder,
            Invalid("the module ", Quoted(name),
                    " has weights of its own; name one file at a time"));
      }
    }
  }
  return absl::OkStatus();
}

// What the index says, if it puts some tensors in the file `name` and some in
// others. Otherwise nothing.
absl::StatusOr<WeightMap> IndexOfShard(const std::string& index,
                                       const std::string& name) {
  const absl::StatusOr<MappedFile> file = MappedFile::Open(index);
  absl::StatusOr<WeightMap> homes =
      file.ok() ? internal::ParseIndex(file->bytes()) : file.status();
  if (absl::IsResourceExhausted(homes.status())) return homes;
  if (!homes.ok()) return WeightMap();
  const size_t own =
      std::count_if(homes->begin(), homes->end(),
                    [&](const auto& home) { return home.second == name; });
  return own > 0 && own < homes->size() ? std::move(homes) : WeightMap();
}

// The names beside `path` that are numbered as shards of the same model.
absl::StatusOr<std::set<std::string>> ShardsLike(const std::string& path) {
  const auto own = internal::ShardName::Of(internal::NameOf(path));
  const auto listing = internal::ListFolder(internal::FolderOf(path));
  if (absl::IsResourceExhausted(listing.status())) return listing.status();
  std::set<std::string> names;
  if (!own.has_value() || !listing.ok()) return names;
  const absl::string_view ending =
      absl::ClippedSubstr(path, path.rfind("-of-"));
  for (const auto& [name, is_packed] : *listing) {
    const auto shard = internal::ShardName::Of(name);
    if (shard.has_value() && shard->start == own->start &&
        absl::EndsWith(name, ending)) {
      names.insert(name);
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<ModelFile> ModelFile::Open(const std::string& path) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<ModelFile> {
    ModelFile model;
    std::string main = path;
    if (internal::IsFolder(path)) {
      NARROWMM_ASSIGN_OR_RETURN(const auto listing, internal::ListFolder(path));
      NARROWMM_ASSIGN_OR_RETURN(main, internal::MainFileOf(path, listing));
      model.completeness_ = CheckModules(path, listing);
    }
    NARROWMM_RETURN_IF_ERROR(model.Read(main));
    return model;
  });
}

absl::Status ModelFile::Read(const std::string& path) {
  NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(path));
  NARROWMM_RETURN_IF_ERROR(InFile(path, ReadMain(path, bytes)));
  internal::AttachScales(tensors_);
  if (!gguf_.has_value()) NARROWMM_RETURN_IF_ERROR(FindLayers(path, bytes));
  return internal::FindOrders(path, tensors_);
}

absl::Status ModelFile::FindLayers(const std::string& path,
                                   absl::string_view bytes) {
  if (LooksLikeNpy(bytes) ||
      std::none_of(tensors_.begin(), tensors_.end(), internal::MayHoldCodes)) {
    return absl::OkStatus();
  }
  auto config = internal::QuantizationConfig::Beside(path);
  if (absl::IsResourceExhausted(config.status())) return config.status();
  // The model's other tensors need no configuration.
  if (!config.ok()) {
    config = internal::QuantizationConfig{{}, {}, config.status()};
  }
  // What an earlier release kept in a packed model stays there to be found.
  internal::GatherLayers({*std::move(config), completeness_.ok(),
                          internal::LooksLikePackedModel(bytes)},
                         tensors_);
  places_.clear();
  return AddAll(std::exchange(tensors_, {}));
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
    return Invalid("tensor ", Quoted(tensor.name), " is in two shards");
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
  NARROWMM_RETURN_IF_ERROR(AddAll(std::move(tensors)));
  return LooksLikeSafetensors(bytes) ? NoticeShard(path) : absl::OkStatus();
}

absl::Status ModelFile::NoticeShard(const std::string& path) {
  const std::string name = internal::NameOf(path);
  const auto shard = internal::ShardName::Of(name);
  for (const std::string& start :
       {shard.has_value() ? shard->start : "", std::string("model")}) {
    const std::string index = Beside(path, start + ".safetensors.index.json");
    NARROWMM_ASSIGN_OR_RETURN(const WeightMap homes, IndexOfShard(index, name));
    if (homes.empty()) continue;
    paths_.push_back(index);
    completeness_ = InFile(
        path, Invalid("this is only one shard; for all, open ", Quoted(index)));
    std::set<std::string> shards;
    for (const auto& [tensor, home] : homes) shards.insert(home);
    NARROWMM_RETURN_IF_ERROR(ConsultShards(path, shards, shards.size()));
    for (Tensor& tensor : tensors_) {
      if (absl::string_view stem = tensor.name;
          absl::ConsumeSuffix(&stem, ".weight") &&
          homes.count(absl::StrCat(stem, ".scale")) != 0 &&
          tensor.scale == nullptr && tensor.shape.size() > 1) {
        tensor.scale = internal::MissingScale();
      }
    }
    return absl::OkStatus();
  }
  // Some count from 0, and then give the last number.
  if (!shard.has_value() || (shard->count == 1 && shard->number == 1)) {
    return absl::OkStatus();
  }
  completeness_ = InFile(
      path, Invalid("this is only one shard, and no index beside it lists it"));
  NARROWMM_ASSIGN_OR_RETURN(const auto shards, ShardsLike(path));
  return ConsultShards(path, shards, shard->count);
}

// Takes the scales and orders of these tensors from the shards beside `path`
// that can be read. The model has `count`, this one included.
absl::Status ModelFile::ConsultShards(const std::string& path,
                                      const std::set<std::string>& names,
                                      size_t count) {
  std::vector<Tensor> all = tensors_;
  size_t found = 1;
  for (const std::string& name : names) {
    if (name == internal::NameOf(path)) continue;
    const std::string other = Beside(path, name);
    const absl::Status beside = internal::CheckBeside(path, other);
    const absl::StatusOr<absl::string_view> bytes =
        beside.ok() ? Map(other) : beside;
    const absl::StatusOr<std::vector<Tensor>> tensors =
        bytes.ok() ? ParseTensors(*bytes) : bytes.status();
    if (absl::IsResourceExhausted(tensors.status())) return tensors.status();
    if (!tensors.ok() || all.size() + tensors->size() > internal::kMaxNames) {
      continue;
    }
    all.insert(all.end(), tensors->begin(), tensors->end());
    ++found;
  }
  internal::AttachScales(all);
  NARROWMM_RETURN_IF_ERROR(internal::FindOrders(path, all));
  all.resize(tensors_.size());
  tensors_ = std::move(all);
  for (Tensor& tensor : tensors_) {
    // This type has one as a rule.
    if (found < count && tensor.type == "NVFP4" && tensor.scale == nullptr) {
      tensor.scale = internal::MissingScale();
    }
  }
  return absl::OkStatus();
}

absl::Status ModelFile::ReadIndexed(const std::string& path,
                                    absl::string_view index) {
  NARROWMM_ASSIGN_OR_RETURN(const auto homes, internal::ParseIndex(index));
  std::set<std::string> shards;
  for (const auto& [name, shard] : homes) shards.insert(shard);
  for (const std::string& shard : shards) {
    const std::string shard_path = Beside(path, shard);
    NARROWMM_RETURN_IF_ERROR(internal::CheckBeside(path, shard_path));
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(shard_path));
    if (!LooksLikeSafetensors(bytes)) {
      return InFile(shard,
                    internal::UnknownFormat(bytes, "a safetensors file"));
    }
    NARROWMM_ASSIGN_OR_RETURN(auto tensors,
                              InFile(shard, ParseSafetensors(bytes)));
    for (Tensor& tensor : tensors) {
      const auto home = homes.find(tensor.name);
      if (home != homes.end() && home->second != shard) continue;
      NARROWMM_RETURN_IF_ERROR(Add(std::move(tensor)));
    }
  }
  for (const auto& [name, shard] : homes) {
    if (places_.count(name) == 0) {
      return Invalid("the index puts tensor ", Quoted(name), " in ",
                     Quoted(shard), ", which does not have it");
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
    return Invalid("it claims ", claimed, " shards; the limit is ", UINT16_MAX);
  }
  const auto count = static_cast<int>(claimed);
  const double own = gguf.Number("split.no").value_or(0);
  absl::string_view start = path;
  if (own != 0 || !absl::ConsumeSuffix(&start, GgufEnding(0, count))) {
    completeness_ = InFile(
        path, Invalid("this is only shard ", own + 1, " of ", count,
                      "; for all, open the first under a name that ends in ",
                      GgufEnding(0, count)));
    NARROWMM_ASSIGN_OR_RETURN(const auto shards, ShardsLike(path));
    return ConsultShards(path, shards, count);
  }

  for (int i = 1; i < count; ++i) {
    const std::string shard_path = absl::StrCat(start, GgufEnding(i, count));
    NARROWMM_ASSIGN_OR_RETURN(const absl::string_view bytes, Map(shard_path));
    NARROWMM_ASSIGN_OR_RETURN(const Gguf shard,
                              InFile(shard_path, Gguf::Parse(bytes)));
    if (shard.Number("split.no").value_or(0) != i) {
      return Invalid(Quoted(shard_path), " is not shard ", i + 1,
                     " of a model");
    }
    NARROWMM_RETURN_IF_ERROR(AddAll(shard.TensorsWithData()));
  }
  const auto found = static_cast<double>(tensors_.size());
  const double stated = gguf.Number("split.tensors.count").value_or(found);
  if (stated == found) return absl::OkStatus();
  return Invalid("its shards have ", found, " tensors, but it says ", stated,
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
