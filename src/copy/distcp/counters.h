#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace fulmar::copy::distcp {

// In the order that Hadoop prints them.
enum class Counter : uint8_t {
  kBandwidth,
  kBytesCopied,
  kBytesExpected,
  kBytesFailed,
  kBytesSkipped,
  kCopied,
  kFolders,
  kFailed,
  kSkipped,
};

// One that was never added to is absent.
using Counters = std::map<Counter, uint64_t>;

// As Hadoop's job client prints them.
std::string FormatCounters(const Counters& counters);

}  // namespace fulmar::copy::distcp
