#pragma once

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

#include "catalog/commit.h"
#include "table/log_record.h"

namespace fulmar::table {

// What one record of the log, or one commit of the catalog, has done.
struct Effects {
  // Of a record whose edits count as one transaction. It takes their marks.
  static Effects OfEdits(std::span<TableEdit> edits) {
    Effects effects;
    for (TableEdit& edit : edits) {
      effects.changed.push_back(edit.table);
      std::ranges::move(edit.marks, std::back_inserter(effects.marks));
    }
    effects.transactions = {effects.changed};
    return effects;
  }

  void Add(std::span<const catalog::Change> changes) {
    for (const catalog::Change& change : changes) {
      if (changed.empty() || changed.back() != catalog::SubjectOf(change))
        changed.push_back(catalog::SubjectOf(change));
      if (const auto* mark = std::get_if<catalog::Mark>(&change)) marks.push_back(*mark);
    }
  }

  std::vector<catalog::ObjectId> changed;
  // For each transaction that may have changed more than one object, those objects.
  std::vector<std::vector<catalog::ObjectId>> transactions;
  std::vector<catalog::Mark> marks;
};

}  // namespace fulmar::table
