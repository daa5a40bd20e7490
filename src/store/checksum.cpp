#include "store/checksum.h"

#include <aws/checksums/checksums.h>
#include <aws/checksums/crc.h>

namespace fulmar::store {
namespace {

// The library picks its instructions and fills its tables here, which it would otherwise do with no lock.
void PrepareLibrary() {
  [[maybe_unused]] static const bool prepared = (aws_checksums_library_init(aws_default_allocator()), true);
}

}  // namespace

uint32_t ExtendCrc32c(uint32_t crc32c, std::string_view bytes) {
  PrepareLibrary();
  return aws_checksums_crc32c_ex(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), crc32c);
}

uint32_t ExtendCrc32(uint32_t crc32, std::string_view bytes) {
  PrepareLibrary();
  return aws_checksums_crc32_ex(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), crc32);
}

uint32_t CombineCrc32c(std::span<const Part> parts) {
  PrepareLibrary();
  uint32_t crc32c = 0;
  for (const Part& part : parts) crc32c = aws_checksums_crc32c_combine(crc32c, part.crc32c, part.size);
  return crc32c;
}

}  // namespace fulmar::store
