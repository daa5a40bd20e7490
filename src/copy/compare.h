#pragma once

#include <cstdint>
#include <optional>

#include "copy/context.h"

namespace fulmar::copy {

enum class Verdict : uint8_t { kCopy, kAppend, kSkip };

// What the listings alone show to be right for a file. Nothing if the stores must be asked.
std::optional<Verdict> JudgeByListings(Context& context, const Pair& pair);
// Asks the stores, or reads both files, where it must.
Verdict Judge(Context& context, const Pair& pair);

// The time of an object, from the one in its listing and the one that Stat gives. For an object whose writer stated
// none, Stat gives the time of the upload too, but only to the second.
std::optional<int64_t> ObjectTime(std::optional<int64_t> listed_ns, std::optional<int64_t> stated_ns);

}  // namespace fulmar::copy
