#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct pg_conn;
struct pg_result;

namespace fulmar::catalog {

// A value for $1, $2 and so on.
struct PostgresValue {
  // For a bytea.
  static PostgresValue Bytes(std::string bytes) {
    PostgresValue value(std::move(bytes));
    value.is_binary = true;
    return value;
  }

  PostgresValue(std::string text) : data(std::move(text)) {}
  PostgresValue(const char* text) : data(text) {}
  PostgresValue(std::integral auto number) : data(std::to_string(number)) {}

  std::string data;
  bool is_binary = false;
};

struct PostgresStatement {
  const char* sql;
  std::vector<PostgresValue> values;
};

class PostgresRows {
 public:
  explicit PostgresRows(pg_result* result);

  size_t Count() const;
  // Of a boolean, or of an integer that is not negative. NULL gives zero.
  uint64_t Number(size_t row, int column) const;
  // Of text or a bytea.
  std::string Bytes(size_t row, int column) const;

 private:
  std::shared_ptr<pg_result> result_;
};

// A session of PostgreSQL. A broken link gives sqlstate::kConnectionFailure, after which a change may or may not have
// been made. Other failures have PostgreSQL's own state. No message has the password. Not thread-safe.
class PostgresConnection {
 public:
  // `role` says in errors what the database is for, as in "the catalog". `application` shows in pg_stat_activity.
  PostgresConnection(const std::string& url, std::string role, const std::string& application);

  PostgresRows Run(const char* sql, const std::vector<PostgresValue>& values = {});
  // Several statements that take no values.
  void RunScript(const std::string& sql);
  // As one transaction, unless one is open, and in one round trip.
  void RunTogether(const std::vector<PostgresStatement>& statements);

 private:
  void Send(const char* sql, const std::vector<PostgresValue>& values);
  PostgresRows Finish();
  [[noreturn]] void Fail(const pg_result* result) const;

  std::string role_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace fulmar::catalog
