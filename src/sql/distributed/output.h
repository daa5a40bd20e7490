#pragma once

#include <memory>
#include <vector>

#include "sql/distributed/distribution.h"
#include "sql/distributed/messages.h"

namespace fulmar::cluster {
struct Parts;
}

namespace fulmar::sql::distributed {

// One attempt at a query on its root. Once it has gone, the servers may drop all that they hold for it.
class RunningQuery {
 public:
  explicit RunningQuery(cluster::Parts& parts);
  RunningQuery(const RunningQuery&) = delete;
  RunningQuery& operator=(const RunningQuery&) = delete;
  ~RunningQuery();

  FragmentKey KeyOf(uint64_t fragment) const { return {root_, number_, fragment}; }
  // Has the server cancel the fragment, or drop its rows. It does not wait.
  void Release(const cluster::Member& server, uint64_t fragment) const;

 private:
  cluster::Parts& parts_;
  cluster::Term root_;
  uint64_t number_;
};

// The root's record of what a stage has put out. The servers hold the rows for as long as it exists.
struct Output {
  // What one fragment gave. A part of a stage is one server's, but a backup may have done it in several pieces.
  struct Piece {
    uint32_t part = 0;
    cluster::Member holder;
    uint64_t fragment = 0;
    FragmentAnswer answer;
  };
  using Choice = std::function<bool(const Piece& piece, uint32_t bucket)>;

  explicit Output(std::shared_ptr<const RunningQuery> of_query) : query(std::move(of_query)) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  // The chosen buckets that have rows.
  Input Select(const Choice& is_chosen) const;
  Input All() const;

  std::shared_ptr<const RunningQuery> query;
  size_t stage = 0;
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<duckdb::ColumnBinding> bindings;
  // Of the rows among the parts.
  Distribution distribution;
  bool is_ordered = false;
  bool is_filtered = false;
  // What DuckDB's optimizer expected.
  double planned_rows = 0;
  // In the order of their parts.
  std::vector<Piece> pieces;
  uint64_t rows = 0;
  uint64_t bytes = 0;
};

}  // namespace fulmar::sql::distributed
