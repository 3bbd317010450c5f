#include "narrowmm/internal/runtime/packed_bytes.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/base/casts.h"
#include "absl/strings/match.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::kCacheLine;

// The line ends show up a transfer that took the file for text.
constexpr absl::string_view kMagic = "\x89NMM\r\n\x1A\n";
constexpr uint32_t kModifiedVersion = 3;
constexpr uint32_t kVersion = 4;

struct Header {
  char magic[8];
  uint32_t version;
  PackedType type;
  uint64_t total_bytes;
  internal::PackedShape shape;
};
static_assert(sizeof(Header) == internal::kPackedHeaderBytes);

// What version 3 has in place of the last detail.
struct ModifiedDetail {
  uint16_t detail;
  uint8_t layout_version;
  uint8_t f32_activations;
  float scale;
};

// A header, with its modifiers taken out of its shape.
struct Contents {
  internal::PackedKind kind;
  uint64_t total_bytes;
  internal::PackedShape shape;
};

const auto& InfoOf(PackedType type) {
  return internal::kPackedTypes[static_cast<uint32_t>(type) - 1];
}

bool HasVersion(PackedType type, uint32_t version) {
  return version != kModifiedVersion && version >= InfoOf(type).first_version &&
         version <= InfoOf(type).last_version;
}

absl::StatusOr<Contents> ContentsOf(const Header& header) {
  Contents contents = {
      {header.type, header.version}, header.total_bytes, header.shape};
  if (header.version == kModifiedVersion) {
    const auto last = absl::bit_cast<ModifiedDetail>(header.shape.details[2]);
    if (header.type == PackedType::kSparse || !std::isfinite(last.scale) ||
        last.f32_activations > (HasBlocks(contents.kind) ? 1 : 0)) {
      return internal::Damaged("header");
    }
    contents.shape.details[2] = last.detail;
    contents.kind.version = last.layout_version;
    contents.kind.modifiers = {last.scale, last.f32_activations != 0};
  }
  if (header.type < PackedType::kInt4 ||
      !HasVersion(header.type, contents.kind.version)) {
    return internal::Damaged("version or type");
  }
  return contents;
}

absl::StatusOr<Contents> ReadHeader(absl::string_view bytes) {
  if (!LooksLikePacked(bytes) && !absl::StartsWith(kMagic, bytes)) {
    return Invalid("the bytes are not narrowmm's packed weights");
  }
  if (bytes.size() < sizeof(Header)) {
    return Invalid("the packed weights are cut short in their header");
  }
  const auto header = internal::LoadUnaligned<Header>(bytes.data());
  if (header.version > kVersion) {
    return Invalid(
        "the packed weights are from a later version of the format: ",
        header.version, ", where this release reads up to ", kVersion);
  }
  if (static_cast<uint32_t>(header.type) > std::size(internal::kPackedTypes)) {
    return Invalid("the packed weights have type ",
                   static_cast<uint32_t>(header.type),
                   ", which is damaged or from a later version");
  }
  NARROWMM_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(header));
  if (header.total_bytes > bytes.size()) {
    return Invalid("the packed weights are cut short: there are ", bytes.size(),
                   " of ", header.total_bytes, " bytes");
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kCacheLine != 0) {
    return Invalid(
        "the packed weights are misaligned: they must start at a multiple of ",
        kCacheLine, " bytes");
  }
  return contents;
}

int64_t TotalBytes(int64_t payload_bytes) {
  return int64_t{sizeof(Header)} + internal::RoundUp(payload_bytes, kCacheLine);
}

}  // namespace

bool LooksLikePacked(absl::string_view bytes) {
  return absl::StartsWith(bytes, kMagic);
}

absl::StatusOr<PackedType> PackedTypeOf(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const Contents header, ReadHeader(bytes));
  return header.kind.type;
}

namespace internal {

absl::Status Damaged(absl::string_view what) {
  return Invalid("the packed weights are damaged in their ", what);
}

void WritePackedHeader(PackedKind kind, const PackedShape& shape,
                       int64_t payload_bytes, std::byte* to) {
  Header header = {{},
                   kind.version,
                   kind.type,
                   static_cast<uint64_t>(TotalBytes(payload_bytes)),
                   shape};
  kMagic.copy(header.magic, sizeof(header.magic));
  const auto [scale, f32_activations] = kind.modifiers;
  if (scale != 1 || f32_activations) {
    header.version = kModifiedVersion;
    header.shape.details[2] = absl::bit_cast<int64_t>(ModifiedDetail{
        static_cast<uint16_t>(shape.details[2]),
        static_cast<uint8_t>(kind.version), f32_activations, scale});
  }
  std::memcpy(to, &header, sizeof(header));
}

absl::StatusOr<PackedKind> PackedKindOf(absl::string_view bytes) {
  NARROWMM_ASSIGN_OR_RETURN(const Contents header, ReadHeader(bytes));
  return header.kind;
}

absl::Status SetModifiers(Modifiers modifiers, Buffer& packed) {
  NARROWMM_ASSIGN_OR_RETURN(Contents header,
                            ReadHeader({packed.As<char>(), packed.size()}));
  header.kind.modifiers = modifiers;
  WritePackedHeader(header.kind, header.shape,
                    header.total_bytes - sizeof(Header), packed.data());
  return absl::OkStatus();
}

absl::StatusOr<PackedBytes> PackedBytes::Allocate(PackedKind kind,
                                                  const PackedShape& shape,
                                                  int64_t payload_bytes) {
  NARROWMM_ASSIGN_OR_RETURN(Buffer buffer,
                            Buffer::Allocate(TotalBytes(payload_bytes)));
  std::memset(buffer.data(), 0, buffer.size());
  WritePackedHeader(kind, shape, payload_bytes, buffer.data());
  NARROWMM_ASSIGN_OR_RETURN(
      PackedBytes packed, View({buffer.As<char>(), buffer.size()}, kind.type));
  packed.buffer_ = std::move(buffer);
  return packed;
}

absl::StatusOr<PackedBytes> PackedBytes::View(absl::string_view bytes,
                                              PackedType type) {
  NARROWMM_ASSIGN_OR_RETURN(const Contents header, ReadHeader(bytes));
  if (header.kind.type != type) {
    return Invalid("the packed weights are ", InfoOf(header.kind.type).name,
                   ", not ", InfoOf(type).name);
  }
  // A sparse matrix's elements take no room, so only each size has a limit.
  const bool sparse = type == PackedType::kSparse;
  if (!CheckSizes("", header.shape.rows, sparse ? 0 : header.shape.cols).ok() ||
      !CheckSizes("", 0, header.shape.cols).ok()) {
    return Damaged("shape");
  }
  PackedBytes packed;
  packed.bytes_ = bytes.substr(0, header.total_bytes);
  packed.payload_ =
      reinterpret_cast<const std::byte*>(bytes.data()) + sizeof(Header);
  packed.shape_ = header.shape;
  packed.kind_ = header.kind;
  return packed;
}

PackedBytes& PackedBytes::operator=(PackedBytes&& other) noexcept {
  buffer_ = std::move(other.buffer_);
  bytes_ = std::exchange(other.bytes_, {});
  payload_ = std::exchange(other.payload_, nullptr);
  shape_ = std::exchange(other.shape_, {});
  kind_ = other.kind_;
  return *this;
}

absl::Status PackedBytes::CheckPayloadBytes(int64_t expected) const {
  if (static_cast<int64_t>(bytes_.size()) == TotalBytes(expected)) {
    return absl::OkStatus();
  }
  return Damaged("size, which does not fit their shape");
}

std::byte* PackedBytes::mutable_payload() {
  return buffer_.data() + sizeof(Header);
}

}  // namespace internal
}  // namespace narrowmm
