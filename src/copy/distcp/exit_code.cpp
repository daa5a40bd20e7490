#include "copy/distcp/exit_code.h"

namespace fulmar::copy::distcp {

int ExitCodeOf(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  const SqlState state = error == nullptr ? sqlstate::kInternal : error->State();
  if (state == kInvalidInput) return 255;
  if (state == kDuplicateTarget) return 254;
  if (state == kNoAccessLists) return 253;
  if (state == kNoExtendedAttributes) return 252;
  return 25;
}

}  // namespace fulmar::copy::distcp
