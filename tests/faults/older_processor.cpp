// Preloaded into the binary, it hides the instruction sets that are better than the one named in BEST_SIMD_TARGET.

#include <hwy/targets.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace {

// Highway gives better targets lower bits. A processor that lacks the named one uses its own best.
[[gnu::constructor]] void HideBetterTargets() {
  const char* const name = std::getenv("BEST_SIMD_TARGET");
  for (int bit = 0; name != nullptr && bit < 63; ++bit) {
    const int64_t target = int64_t{1} << bit;
    if (std::string_view(name) == hwy::TargetName(target)) return hwy::DisableTargets(target - 1);
  }
  std::abort();
}

}  // namespace
