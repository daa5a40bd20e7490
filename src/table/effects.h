#pragma once

#include <span>
#include <vector>

#include "catalog/commit.h"

namespace fulmar::table {

// What one record of the log, or one commit of the catalog, has done.
struct Effects {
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
