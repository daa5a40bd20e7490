#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

// Ownership and errors for SQLite's C interface. Each failure is an Error that names the file. Not thread-safe.
namespace fulmar::catalog {

class SqliteDatabase {
 public:
  // Makes the file if there is none.
  explicit SqliteDatabase(const std::filesystem::path& file);

  const std::string& File() const { return file_; }
  // Runs statements that have no parameters.
  void Execute(const std::string& sql);
  // The value that a query of one row and column gives; zero for NULL.
  int64_t Number(const char* sql);

  // Runs `body` in a write transaction, which is rolled back if anything throws.
  template <typename Body>
  void InTransaction(const Body& body) {
    Execute("BEGIN IMMEDIATE");
    try {
      body();
      Execute("COMMIT");
    } catch (...) {
      RollBack();
      throw;
    }
  }

 private:
  friend class SqliteStatement;

  void Check(int status) const;
  void RollBack() noexcept;

  std::string file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

class SqliteStatement {
 public:
  SqliteStatement(SqliteDatabase& database, const char* sql);

  // Starts the statement afresh. Each parameter is an integer or a blob, which must last until the last Next.
  template <typename... Parameters>
  SqliteStatement& With(const Parameters&... parameters) {
    Reset();
    int index = 0;
    (Bind(++index, parameters), ...);
    return *this;
  }

  // Runs up to the next row. False when there are no more.
  bool Next();
  int64_t Number(int column) const;
  uint64_t Unsigned(int column) const { return static_cast<uint64_t>(Number(column)); }
  // Valid until the next row.
  std::string_view Blob(int column) const;

 private:
  void Reset();
  void Bind(int index, int64_t number);
  void Bind(int index, uint64_t number) { Bind(index, static_cast<int64_t>(number)); }
  void Bind(int index, std::string_view blob);

  SqliteDatabase& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
};

}  // namespace fulmar::catalog
