#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/byte_codec.h"

// Values of 1, 2, 4, 8 or 16 bytes, in as few as their differences need. Any bits come back as they were.
//
// They are written as the first, the size of a difference, and each one's signed difference from the first. Those of 16
// bytes are written so twice, for their lower and their upper halves.
namespace fulmar::cluster {

void PutNarrowed(std::string_view values, size_t value_bytes, std::string& out);
// Fills `values`, which is of the size that was put. Throws if the input is malformed.
void TakeNarrowed(ByteReader& input, size_t value_bytes, std::span<char> values);

}  // namespace fulmar::cluster
