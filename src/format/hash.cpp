#include "format/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace fulmar::format {

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

uint64_t HashKey(const Key& key) {
  const auto* bytes = std::get_if<std::string>(&key);
  return bytes != nullptr ? HashBytes(*bytes) : HashInteger(std::get<int64_t>(key));
}

}  // namespace fulmar::format
