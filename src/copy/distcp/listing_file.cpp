#include "copy/distcp/listing_file.h"

#include <bit>

namespace fulmar::copy::distcp {
namespace {

void PutBigEndian(uint64_t value, int bytes, std::string& out) {
  while (bytes-- > 0) out.push_back(static_cast<char>(value >> (8 * bytes)));
}

// A length above 127 is written after a byte that says how many bytes it has.
void PutText(std::string_view text, std::string& out) {
  const int length_bytes = (std::bit_width(text.size()) + 7) / 8;
  if (text.size() > 127) out.push_back(static_cast<char>(-112 - length_bytes));
  PutBigEndian(text.size(), std::max(length_bytes, 1), out);
  out += text;
}

void PutStatus(const Source& entry, std::string& out) {
  constexpr int64_t kNanosecondsInMillisecond = 1'000'000;
  constexpr auto kAbsent = static_cast<uint64_t>(-1);
  const store::Attributes& attributes = entry.status.attributes;
  const uint64_t size = entry.IsFolder() ? 0 : entry.status.size;
  PutText(Qualified(entry.url), out);
  PutBigEndian(size, 8, out);
  PutBigEndian(entry.IsFolder() ? 1 : 0, 1, out);
  PutBigEndian(attributes.replication.value_or(0), 2, out);
  PutBigEndian(attributes.block_bytes.value_or(0), 8, out);
  PutBigEndian(attributes.modified_ns.value_or(0) / kNanosecondsInMillisecond, 8, out);
  PutBigEndian(attributes.accessed_ns.value_or(0) / kNanosecondsInMillisecond, 8, out);
  PutBigEndian(attributes.permissions.value_or(0), 2, out);
  PutText(attributes.owner.value_or(""), out);
  PutText(attributes.group.value_or(""), out);
  PutBigEndian(kAbsent, 1, out);  // The ACL.
  PutBigEndian(kAbsent, 4, out);  // The extended attributes.
  PutBigEndian(0, 8, out);        // The range of the one chunk.
  PutBigEndian(size, 8, out);
}

}  // namespace

std::string EncodeListing(const Listing& listing) {
  std::string file = "SEQ\x06";
  PutText("org.apache.hadoop.io.Text", file);
  PutText("org.apache.hadoop.tools.CopyListingFileStatus", file);
  // No compression of either kind, no metadata, and a sync marker that is never used.
  file.append(2 + 4 + 16, '\0');
  for (const auto& [path, entry] : listing) {
    std::string record;
    PutText(path, record);
    const size_t key_size = record.size();
    PutStatus(entry, record);
    PutBigEndian(record.size(), 4, file);
    PutBigEndian(key_size, 4, file);
    file += record;
  }
  return file;
}

}  // namespace fulmar::copy::distcp
