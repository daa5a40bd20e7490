#pragma once

#include <filesystem>
#include <mutex>

#include "catalog/metadata_store.h"
#include "catalog/sqlite_database.h"

namespace fulmar::catalog {

// The metadata of a database that one process serves.
class SqliteMetadataStore final : public MetadataStore {
 public:
  // Sets up a missing or empty file. Throws, and changes nothing, when it is not a catalog or is of a newer version.
  explicit SqliteMetadataStore(const std::filesystem::path& file);

  State Load() override;
  void Verify() override;
  void Append(const Commit& commit) override;
  std::vector<Commit> ReadLog(CommitNumber after, size_t limit) override;
  void VisitTablets(TableId table, CommitNumber through, const std::function<void(TabletRecord)>& visit) override;
  void VisitDeletions(TableId table, const std::function<void(RowsDeleted)>& visit) override;
  std::optional<Mark> ReadMark(TableId table, const std::string& name) override;
  void VisitMarks(TableId table, const std::function<void(Mark)>& visit) override;
  TabletRecord ReadTablet(TabletId tablet) override;

 private:
  CommitNumber LastCommit();
  void InsertCommit(const Commit& commit);
  void Trim(const Commit& commit, uint64_t total_bytes);
  Change Decode(std::string_view bytes) const;

  std::mutex mutex_;
  SqliteDatabase database_;
};

}  // namespace fulmar::catalog
