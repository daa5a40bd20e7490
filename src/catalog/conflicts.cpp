#include "catalog/conflicts.h"

#include <algorithm>

#include "base/error.h"

namespace fulmar::catalog {
namespace {

// Renaming a table or a column, or changing a default, leaves the rows of a concurrent writer valid.
bool AcceptsSameRows(const TableDefinition& before, const TableDefinition& after) {
  return std::ranges::equal(before.columns, after.columns, [](const auto& left, const auto& right) {
    return left.id == right.id && (left.not_null || !right.not_null);
  });
}

void CheckTable(const Change& change, bool only_drops, const TableSnapshot& before, const TableSnapshot* after) {
  const auto conflict = [&](std::string_view deed) {
    return Error(sqlstate::kConflict, "another transaction {} table \"{}\"", deed, before.Definition().name);
  };
  if (after == nullptr) throw conflict("dropped");
  if (std::holds_alternative<TabletAdded>(change)) {
    if (!AcceptsSameRows(before.Definition(), after->Definition())) throw conflict("changed the columns of");
    return;
  }
  if (&before.Definition() != &after->Definition()) throw conflict("altered");
  // A transaction that does more than drop may have copied the table, and would lose the rows that it did not see.
  if (std::holds_alternative<ObjectDropped>(change) && !only_drops && before.TabletCount() != after->TabletCount()) {
    throw conflict("added rows to");
  }
}

}  // namespace

void CheckConflicts(std::span<const Change> changes, const Snapshot& base, const Snapshot& latest) {
  if (base.Number() == latest.Number()) return;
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
