#pragma once

#include <string>
#include <vector>

#include "ingest/input.h"

// Chooses the types of the columns of text files, from all their values, so that none is changed.
namespace fulmar::ingest {

// Decides how a file writes numbers and dates, from the flags or else from its values that can be read only one way,
// and resolves its columns' profiles by that. `delimiter` hints at the decimal mark.
sql::Spelling SettleSpelling(const LoadContext& context, std::string_view delimiter, std::vector<InputColumn>& columns);

// The narrowest usual type that holds every value of a resolved profile exactly. VARCHAR or JSON if no other does.
std::string TypeFor(const sql::ValueProfile& profile);

}  // namespace fulmar::ingest
