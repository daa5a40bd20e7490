#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "store/file_system.h"

namespace fulmar::store {

// The CRC32C of some bytes that gave `crc32c`, followed by `bytes`. That of no bytes is zero.
uint32_t ExtendCrc32c(uint32_t crc32c, std::string_view bytes);
// The same for the CRC32 of zlib.
uint32_t ExtendCrc32(uint32_t crc32, std::string_view bytes);
// The CRC32C of the parts, one after another.
uint32_t CombineCrc32c(std::span<const Part> parts);

}  // namespace fulmar::store
