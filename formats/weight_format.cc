#include "narrowmm/formats/weight_format.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/format_table.h"

namespace narrowmm {

using internal::FormatRow;

std::vector<absl::string_view> WeightFormatNames() {
  std::vector<absl::string_view> names;
  while (const char* const name = internal::FormatNameAt(names.size())) {
    names.emplace_back(name);
  }
  return names;
}

absl::StatusOr<FormatTraits> TraitsOf(const WeightFormat& format) {
  NARROWMM_ASSIGN_OR_RETURN(const FormatRow* const row,
                            internal::FindFormat(format));
  return FormatTraits{row->code_bits, row->weights.blocks != nullptr,
                      row->Has(FormatRow::kImportance),
                      CheckPackable(*row, format).ok()};
}

std::string Describe(const WeightFormat& format) {
  const absl::StatusOr<const FormatRow*> row = internal::FindFormat(format);
  if (!row.ok()) return format.name;
  std::string text = (*row)->name;
  if (format.block == kWholeRow) {
    text += ", whole row";
  } else if ((*row)->Has(FormatRow::kBlockChoice)) {
    absl::StrAppend(&text, ", block ", internal::BlockOf(format));
  }
  if (format.form == Int4Form::kZeroPoint) text += ", zero point";
  if (format.form == Int4Form::kOffset) text += ", offset";
  return text;
}

}  // namespace narrowmm
