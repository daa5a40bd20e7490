#pragma once

#include "table/replica/messages.h"

namespace fulmar::replicate {

using TableStatus = table::replica::TableStatus;

}  // namespace fulmar::replicate
