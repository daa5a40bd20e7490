#include "base/version.h"

namespace fulmar {

std::string_view Version() { return FULMAR_VERSION; }

}  // namespace fulmar
