#include "table/log_file.h"

#include <crc32c/crc32c.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/error.h"
#include "base/version.h"

namespace fulmar::table::log_file {
namespace {

constexpr std::array<char, 8> kMagic = {'F', 'U', 'L', 'M', 'A', 'R', 'W', 'L'};

// Every version begins with `magic` and `version`, so that an older reader can name the version that it refuses.
struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t salt = 0;
  uint32_t checksum = 0;
};
static_assert(sizeof(FileHeader) == 20);

struct RecordHeader {
  uint64_t sequence = 0;
  uint64_t size = 0;
  uint32_t record_checksum = 0;
  uint32_t checksum = 0;
};
static_assert(sizeof(RecordHeader) == 24);

template <typename Header>
uint32_t ChecksumOf(const Header& header, uint32_t salt) {
  return crc32c::Extend(salt, reinterpret_cast<const uint8_t*>(&header), offsetof(Header, checksum));
}

template <typename Header>
void Put(Header header, uint32_t salt, std::string& out) {
  header.checksum = ChecksumOf(header, salt);
  out.append(reinterpret_cast<const char*>(&header), sizeof(header));
}

template <typename Header>
std::optional<Header> Peek(std::string_view bytes, size_t offset) {
  if (bytes.size() - offset < sizeof(Header)) return std::nullopt;
  Header header;
  std::memcpy(&header, bytes.data() + offset, sizeof(header));
  return header;
}

}  // namespace

std::string Header(uint32_t salt) {
  std::string bytes;
  Put(FileHeader{.salt = salt}, 0, bytes);
  return bytes;
}

void AppendRecord(uint32_t salt, catalog::LogSequence sequence, std::string_view record, std::string& out) {
  Put(RecordHeader{sequence, record.size(), crc32c::Crc32c(record)}, salt, out);
  out.append(record);
}

Reader::Reader(std::string name, std::string_view bytes) : name_(std::move(name)), bytes_(bytes) {
  const std::optional<FileHeader> header = Peek<FileHeader>(bytes, 0);
  if (header && header->magic == kMagic && header->version > kVersion) {
    throw Error(sqlstate::kUnsupported,
                "{} has log version {}, but Fulmar {} reads only up to version {}; use a newer Fulmar", name_,
                header->version, Version(), kVersion);
  }
  if (header && header->magic == kMagic && header->checksum == ChecksumOf(*header, 0)) {
    salt_ = header->salt;
    offset_ = sizeof(FileHeader);
  } else if (bytes.size() > sizeof(FileHeader)) {
    throw Error(sqlstate::kCorruptData, "the log {} is damaged: its header does not match its checksum", name_);
  }
}

std::optional<std::string_view> Reader::Next(catalog::LogSequence sequence) {
  const std::optional<RecordHeader> header = Peek<RecordHeader>(bytes_, offset_);
  if (!header) return std::nullopt;
  if (header->sequence == sequence && header->checksum == ChecksumOf(*header, salt_)) {
    const std::string_view record = bytes_.substr(offset_ + sizeof(RecordHeader), header->size);
    if (record.size() == header->size && crc32c::Crc32c(record) == header->record_checksum) {
      offset_ += sizeof(RecordHeader) + record.size();
      return record;
    }
  }
  for (size_t offset = offset_; const auto later = Peek<RecordHeader>(bytes_, offset); ++offset) {
    const bool may_follow = later->sequence > sequence && later->sequence - sequence <= bytes_.size();
    if (may_follow && later->checksum == ChecksumOf(*later, salt_)) {
      throw Error(sqlstate::kCorruptData, "the log {} is damaged at byte {}: record {} is bad, and later ones follow",
                  name_, offset_, sequence);
    }
  }
  return std::nullopt;
}

}  // namespace fulmar::table::log_file
