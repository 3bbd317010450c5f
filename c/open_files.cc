#include "narrowmm/c/open_files.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "narrowmm/c/handles.h"

namespace narrowmm::c {
namespace {

std::mutex mutex;
// Of the open files in which some tensor has a scale, is a layer of several
// or is K x N.
narrowmm_file* first = nullptr;

bool Holds(const Tensor& whole, const Tensor& part) {
  const auto offset = reinterpret_cast<uintptr_t>(part.data.data()) -
                      reinterpret_cast<uintptr_t>(whole.data.data());
  return offset < whole.data.size() &&
         part.data.size() <= whole.data.size() - offset;
}

const Tensor* SourceOf(const Tensor& part, const ModelFile& file) {
  const absl::StatusOr<const Tensor*> named = file.Find(part.name);
  if (named.ok() && Holds(**named, part)) return *named;
  for (const Tensor& tensor : file.tensors()) {
    if (Holds(tensor, part)) return &tensor;
  }
  return nullptr;
}

void Inherit(Tensor source, Tensor& part) {
  if (source.shape.size() == 3 && part.shape.size() == 2) {
    const int64_t expert =
        (part.data.data() - source.data.data()) /
        std::max<int64_t>(
            source.data.size() / std::max<int64_t>(source.shape[0], 1), 1);
    const absl::StatusOr<Tensor> one = ExpertOf(source, expert);
    if (one.ok() && Holds(*one, part)) source = *one;
  }
  part.scale = source.scale;
  part.layer = source.layer;
  // A caller who describes the bytes otherwise has chosen their order.
  if (part.shape == source.shape && !part.column_major) {
    part.order = source.order;
  }
}

}  // namespace

void Remember(narrowmm_file& file) {
  const std::vector<Tensor>& all = file.value.tensors();
  if (std::none_of(all.begin(), all.end(), [](const Tensor& tensor) {
        return tensor.scale != nullptr || tensor.layer != nullptr ||
               tensor.order == WeightOrder::kKByN;
      })) {
    return;
  }
  const std::lock_guard lock(mutex);
  file.next = first;
  first = &file;
}

void Forget(narrowmm_file& file) {
  const std::lock_guard lock(mutex);
  narrowmm_file** link = &first;
  while (*link != nullptr && *link != &file) link = &(*link)->next;
  if (*link != nullptr) *link = file.next;
}

void Recognize(Tensor& tensor) {
  const std::lock_guard lock(mutex);
  for (const narrowmm_file* file = first; file != nullptr; file = file->next) {
    if (const Tensor* const source = SourceOf(tensor, file->value)) {
      return Inherit(*source, tensor);
    }
  }
}

}  // namespace narrowmm::c
