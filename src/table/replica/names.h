#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>

namespace fulmar::table::replica {

// Where a target keeps what a source would otherwise have replaced. It is never replicated.
inline constexpr std::string_view kSetAsideSchema = "set_aside";

// A table or view or, with no `name`, a schema. Names compare as SQL identifiers do.
struct Name {
  std::weak_ordering operator<=>(const Name& other) const;
  bool operator==(const Name& other) const { return std::is_eq(*this <=> other); }
  std::string Text() const { return name.empty() ? schema : schema + '.' + name; }

  std::string schema;
  std::string name;
};

// A pattern is a glob for "schema.table" or, with no dot, for a table of any schema, in any letter case. One that
// starts with '!' leaves tables out. With none but those, all others are selected. A schema is selected if the
// patterns may select a table in it.
bool IsSelected(std::span<const std::string> patterns, const Name& name);

}  // namespace fulmar::table::replica
