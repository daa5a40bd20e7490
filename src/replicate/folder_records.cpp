#include "catalog/sqlite_database.h"
#include "replicate/job_log.h"
#include "store/folder_lock.h"

namespace fulmar::replicate {
namespace {

using catalog::SqliteStatement;

class FolderRecords final : public RecordStore {
 public:
  explicit FolderRecords(const std::filesystem::path& folder) : lock_(folder), database_(folder / "jobs.db") {
    database_.Execute(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS records (id INTEGER PRIMARY KEY, body BLOB NOT NULL) STRICT");
  }

  Records Load() override {
    Records records;
    for (SqliteStatement all(database_, "SELECT id, body FROM records"); all.Next();) {
      records.emplace(all.Unsigned(0), all.Blob(1));
    }
    return records;
  }

  void Write(const Records& put, const std::vector<uint64_t>& removed) override {
    database_.InTransaction([&] {
      SqliteStatement replace(database_, "REPLACE INTO records VALUES (?, ?)");
      for (const auto& [id, body] : put) replace.With(id, body).Next();
      SqliteStatement remove(database_, "DELETE FROM records WHERE id = ?");
      for (const uint64_t id : removed) remove.With(id).Next();
    });
  }

  std::string Location() const override { return database_.File(); }

 private:
  store::FolderLock lock_;
  catalog::SqliteDatabase database_;
};

}  // namespace

std::unique_ptr<RecordStore> OpenFolderRecords(const std::filesystem::path& folder) {
  store::CreateFolders(folder);
  return std::make_unique<FolderRecords>(folder);
}

}  // namespace fulmar::replicate
