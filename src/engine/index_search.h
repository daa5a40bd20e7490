#pragma once

#include <vector>

#include "engine/evaluator.h"

namespace fulmar::engine {

// Whether the node tests a stored column of values, which may be a field or a list's elements, against a set.
bool TestsColumn(const Program& program, NodeId predicate);

// False when the Bloom filters of the evaluator's tablet show that the predicate holds in no row.
bool BloomFiltersAllow(const Program& program, Evaluator& tablet, NodeId predicate);

// What one tablet's inverted indexes say of a test on a column, or on a list's elements. Immutable.
class IndexSearch {
 public:
  // Searches the indexes that the table has now, and the evaluator's tablet has too.
  IndexSearch(const Program& program, Evaluator& tablet, NodeId predicate);

  // Those that were of use. With none, the rest means nothing.
  const std::vector<const catalog::IndexDefinition*>& Indexes() const { return indexes_; }
  // The rows of a block outside which no value or element passes the test.
  const format::RowMask& Candidates(size_t block) const { return candidates_[block]; }
  size_t CandidateCount(size_t block) const { return counts_[block]; }
  // Whether one does in each of them.
  bool IsExact() const { return is_exact_; }

 private:
  bool Narrow(const Program& program, Evaluator& tablet, NodeId test);

  std::vector<const catalog::IndexDefinition*> indexes_;
  std::vector<format::RowMask> candidates_;
  std::vector<uint16_t> counts_;
  bool is_exact_ = false;
};

}  // namespace fulmar::engine
