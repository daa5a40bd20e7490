#pragma once

#include <string>

#include "catalog/table_definition.h"

// The option `merge`, such as 'sum(views), max(seen)'.
namespace fulmar::sql {

// Replaces the rules of all columns. Those that `text` doesn't name get `last`, unless it is empty: then the table no
// longer merges.
void SetMergeRules(catalog::TableDefinition& table, const std::string& text);

// The reverse, with a rule for each column but those of the key.
std::string DescribeMergeRules(const catalog::TableDefinition& table);

}  // namespace fulmar::sql
