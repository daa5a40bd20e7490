#pragma once

#include "copy/context.h"

namespace fulmar::copy {

// Those of the source's attributes that the job preserves. Asks the source only for access lists and extended ones.
store::Attributes PreservedAttributes(Context& context, const Pair& pair);

// Whether a file that is skipped may still lack some of them. Asks no store.
bool MayLackAttributes(Context& context, const Pair& pair);
// Gives it those.
void MendAttributes(Context& context, const Pair& pair);

}  // namespace fulmar::copy
