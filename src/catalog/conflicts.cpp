#include "catalog/conflicts.h"

#include <algorithm>

#include "base/error.h"

namespace fulmar::catalog {
namespace {

Error Conflict(std::string_view deed, const TableDefinition& table) {
  return {sqlstate::kConflict, "another transaction {} table \"{}\"", deed, table.name};
}

void CheckTable(const Change& change, bool only_drops, const TableSnapshot& before, const TableSnapshot* after) {
  // Both may have registered one file, whose rows would then count twice.
  if (ChangesRows(change) && before.Definition().IsExternal() && after != nullptr &&
      before.Version() != after->Version()) {
    throw Conflict("changed the files of", before.Definition());
  }
  if (ChangesRows(change)) return CheckAcceptsRows(before.Definition(), after);
  if (after == nullptr) throw Conflict("dropped", before.Definition());
  if (&before.Definition() != &after->Definition()) throw Conflict("altered", before.Definition());
  // A transaction that does more than drop may have copied the table, and would lose the rows that it did not see.
  if (std::holds_alternative<ObjectDropped>(change) && !only_drops && before.Version() != after->Version()) {
    throw Conflict("wrote to", before.Definition());
  }
}

}  // namespace

// Renaming a table or a column, or changing a default, leaves the rows of a concurrent writer valid.
void CheckAcceptsRows(const TableDefinition& written_for, const TableSnapshot* latest) {
  if (latest == nullptr) throw Conflict("dropped", written_for);
  const auto accepts = [](const ColumnDefinition& before, const ColumnDefinition& after) {
    return before.id == after.id && (before.not_null || !after.not_null) &&
           before.merge.function == after.merge.function;
  };
  if (!std::ranges::equal(written_for.columns, latest->Definition().columns, accepts)) {
    throw Conflict("changed the columns of", written_for);
  }
}

void CheckConflicts(std::span<const Change> changes, const Snapshot& base, const Snapshot& latest) {
  if (&base == &latest) return;
  const bool only_drops =
      std::ranges::all_of(changes, [](const Change& change) { return std::holds_alternative<ObjectDropped>(change); });
  const Change* previous = nullptr;
  for (const Change& change : changes) {
    const ObjectId subject = SubjectOf(change);
    if (previous != nullptr && previous->index() == change.index() && SubjectOf(*previous) == subject) continue;
    previous = &change;
    if (const Snapshot::Table table = base.FindTable(subject)) {
      CheckTable(change, only_drops, *table, latest.FindTable(subject).get());
    } else if (const Snapshot::View view = base.FindView(subject); view && view != latest.FindView(subject)) {
      throw Error(sqlstate::kConflict, "another transaction changed view \"{}\"", view->name);
    }
  }
}

}  // namespace fulmar::catalog
