#pragma once

#include <memory>
#include <string>
#include <vector>

#include "catalog/commit.h"
#include "cluster/postgres/pool.h"
#include "store/store.h"

// The cluster's tables in PostgreSQL. docs/cluster.md describes them.
namespace fulmar::cluster {

// Raised whenever a release stores or sends something that earlier ones would misread.
inline constexpr int kClusterVersion = 1;

// Makes the tables if they are missing, and ties them to the storage. No other process sets up or joins the cluster
// while it exists. Throws if a newer Fulmar made them, and if either side belongs to another database.
class SetUp {
 public:
  SetUp(const std::string& catalog_url, const std::string& storage_url);

  // Whether no commit has been made.
  bool IsEmpty();
  // Gives an empty catalog its first state, all or nothing. `fill` passes `add` the changes that lead to it.
  using Add = std::function<void(const catalog::Change&)>;
  void Fill(const catalog::Commit& as_of, const std::string& peers, const std::function<void(const Add& add)>& fill);
  // Throws if no server is running and the storage has tablets that are later than the catalog.
  void RequireCurrentCatalog();

  std::shared_ptr<store::Store> storage;
  // What servers show each other.
  std::string secret;

 private:
  PostgresConnection session_;
};

// Adds the statements that bring the tables of state up to date with one change, whose stored form is `body`.
void AddStateUpdate(const catalog::Change& change, const std::string& body, catalog::CommitNumber commit,
                    uint64_t position, std::vector<catalog::PostgresStatement>& statements);

}  // namespace fulmar::cluster
