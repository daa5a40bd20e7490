#include "catalog/sqlite_database.h"

#include <sqlite3.h>

#include "base/error.h"

namespace fulmar::catalog {
namespace {

// Only an outside reader, such as a backup, can make the database busy.
constexpr int kBusyTimeoutMilliseconds = 5000;

SqlState StateOf(int status) {
  switch (status) {
    case SQLITE_FULL:
      return sqlstate::kDiskFull;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return sqlstate::kCorruptData;
    case SQLITE_NOMEM:
      return sqlstate::kOutOfMemory;
    case SQLITE_BUSY:
      return sqlstate::kInUse;
    case SQLITE_TOOBIG:
      return sqlstate::kLimitExceeded;
    default:
      return sqlstate::kIoError;
  }
}

}  // namespace

// An absolute path can't be taken for a URI or for ":memory:".
SqliteDatabase::SqliteDatabase(const std::filesystem::path& file)
    : file_(std::filesystem::absolute(file).string()), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(file_.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle);
  Check(status);
  Check(sqlite3_busy_timeout(handle, kBusyTimeoutMilliseconds));
}

void SqliteDatabase::Execute(const std::string& sql) {
  Check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

int64_t SqliteDatabase::Number(const char* sql) {
  SqliteStatement query(*this, sql);
  return query.Next() ? query.Number(0) : 0;
}

void SqliteDatabase::Check(int status) const {
  if (status == SQLITE_OK) return;
  throw Error(StateOf(status), "can't use the catalog {}: {}", file_, sqlite3_errmsg(handle_.get()));
}

// It fails harmlessly after those errors for which SQLite rolls back by itself.
void SqliteDatabase::RollBack() noexcept { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

SqliteStatement::SqliteStatement(SqliteDatabase& database, const char* sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  database_.Check(sqlite3_prepare_v2(database_.handle_.get(), sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

bool SqliteStatement::Next() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.Check(status);
  return status == SQLITE_ROW;
}

int64_t SqliteStatement::Number(int column) const { return sqlite3_column_int64(handle_.get(), column); }

std::string_view SqliteStatement::Blob(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

void SqliteStatement::Reset() { database_.Check(sqlite3_reset(handle_.get())); }

void SqliteStatement::Bind(int index, int64_t number) {
  database_.Check(sqlite3_bind_int64(handle_.get(), index, number));
}

void SqliteStatement::Bind(int index, std::string_view blob) {
  database_.Check(sqlite3_bind_blob64(handle_.get(), index, blob.data(), blob.size(), SQLITE_STATIC));
}

}  // namespace fulmar::catalog
