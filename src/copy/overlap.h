#pragma once

#include "copy/context.h"

namespace fulmar::copy {

// Throws sqlstate::kBadParameter if a root's source is, holds or lies in a root's target, however each is spelt.
void RefuseOverlaps(Context& context);

// Whether a link to a folder leads to where the walk has come from, or to where it writes.
bool LeadsInCircles(Context& context, const store::Url& link);

}  // namespace fulmar::copy
