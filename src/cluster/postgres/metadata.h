#pragma once

#include <functional>
#include <memory>

#include "catalog/metadata_store.h"
#include "cluster/postgres/pool.h"

namespace fulmar::cluster {

class Journal;
class Membership;

// A cluster's commit log and state, in PostgreSQL. From Load until FinishLoading, one thread uses it and all that it
// gives is as of one moment. It borrows its arguments.
class PostgresMetadata final : public catalog::MetadataStore {
 public:
  PostgresMetadata(PostgresPool& pool, Journal& journal, const Membership& membership)
      : pool_(pool), journal_(journal), membership_(membership) {}

  bool IsShared() const override { return true; }
  std::optional<catalog::ObjectId> NewId() override;
  catalog::Term CurrentTerm() const override;

  State Load() override;
  void FinishLoading() { loading_.reset(); }
  void Verify() override;
  void Append(const catalog::Commit& commit) override;
  std::vector<catalog::Commit> ReadLog(catalog::CommitNumber after, size_t limit) override;
  void VisitTablets(catalog::TableId table, catalog::CommitNumber through,
                    const std::function<void(catalog::TabletRecord)>& visit) override;
  void VisitDeletions(catalog::TableId table, const std::function<void(catalog::RowsDeleted)>& visit) override;
  std::optional<catalog::Mark> ReadMark(catalog::TableId table, const std::string& name) override;
  void VisitMarks(catalog::TableId table, const std::function<void(catalog::Mark)>& visit) override;
  catalog::TabletRecord ReadTablet(catalog::TabletId tablet) override;

 private:
  PostgresRows Run(const char* sql, const std::vector<PostgresValue>& values = {});
  // Of the rows' first column.
  std::vector<catalog::Change> Changes(const char* sql, const std::vector<PostgresValue>& values = {});

  PostgresPool& pool_;
  Journal& journal_;
  const Membership& membership_;
  std::unique_ptr<PostgresConnection> loading_;
};

// Throws if the bytes are damaged.
catalog::Change DecodeStoredChange(std::string_view body);

}  // namespace fulmar::cluster
