#pragma once

#include <duckdb/parser/statement/select_statement.hpp>
#include <vector>

#include "sql/served/arguments.h"

namespace fulmar::sql::served {

struct OpenValues {
  std::vector<Argument> arguments;
  std::vector<Pin> pins;
};

// Turns those of a request's values that may vary, and now(), into parameters that have no value, so that the binder
// can't build them into the plan. They are what WHERE, HAVING and ON compare with, and LIMIT and OFFSET. All other
// values are pinned. The tree was parsed from the request's text, and the context has an open transaction.
OpenValues LeaveValuesOpen(duckdb::ClientContext& context, const ServedRequest& request, duckdb::SelectStatement& tree);

// The number of the argument that such a parameter stands for. Declines any other parameter.
size_t ArgumentNamed(const duckdb::Identifier& name);

}  // namespace fulmar::sql::served
