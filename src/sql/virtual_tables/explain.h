#pragma once

#include <string>
#include <vector>

#include "sql/virtual_tables/router.h"

namespace fulmar::sql::virtual_tables {

// Adds lines that say what a route reads and why, and why it passes over each other source.
void Explain(const Router& router, const Route& route, std::vector<std::string>& lines);

}  // namespace fulmar::sql::virtual_tables
