#pragma once

#include <duckdb/common/types/value.hpp>
#include <optional>
#include <span>
#include <string>

#include "sql/served/run.h"

// How a request's values, which are its literals or its parameters, reach a plan.
namespace fulmar::sql::served {

// A value that the plan leaves open.
struct Argument {
  std::optional<size_t> position;  // Among the request's values. Unset for now().
  size_t alternative = 0;          // Of the Value that the plan was made with.
  duckdb::LogicalType type;        // For a list, of its elements.
  format::Kind kind = format::Kind::kInteger;
  bool is_list = false;
  // Whether it takes the type of what it is compared with, as an integer or a string does.
  bool adapts = false;
};

// A value that the plan depends on, wholly or by its type.
struct Pin {
  bool operator==(const Pin&) const = default;

  size_t position = 0;
  bool is_type_only = false;
};

// One of the request's values as DuckDB would have it.
duckdb::Value SqlValueOf(duckdb::ClientContext& context, const ServedRequest& request, size_t position);

// The request's key, with what the pins say of its values.
std::string PinnedKey(duckdb::ClientContext& context, const ServedRequest& request, std::span<const Pin> pins);

// Puts each argument in the register that has its number. Declines a NULL.
void LoadArguments(std::span<const Argument> arguments, const ServedRequest& request, Run& run);

}  // namespace fulmar::sql::served
