#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/database.h"

namespace fulmar::cli {

// Receives what the statements of a script return. Each value is NULL, a string in PostgreSQL's text form, or a List
// of those.
class ResultSink {
 public:
  virtual ~ResultSink() = default;

  // Called for a statement that returns rows, before them.
  virtual void Begin(const std::vector<sql::Column>& columns) = 0;
  virtual void Rows(const sql::Batch& batch) = 0;

  // Called for every statement that succeeds, with a tag such as "INSERT 0 3".
  virtual void End(std::string_view tag) = 0;

  // Forgets a result that an error cut short. For whoever goes on to use the sink after an error.
  virtual void Abandon() {}
};

// Returns the next piece of the data of a COPY FROM STDIN, which stays valid until the next call, or nothing at the
// end. If it throws, no row is stored.
using CopySource = std::function<std::string_view()>;

// A connection to a data folder or to a server, which behave alike. Failures are thrown as Error.
class Client {
 public:
  virtual ~Client() = default;

  // Runs statements in turn, up to the first that fails. Each commits by itself unless a BEGIN came before it.
  // COPY FROM STDIN reads from `source`, and COPY TO STDOUT writes to standard output.
  void Run(std::string_view script, ResultSink& sink, const CopySource& source);
  // The same, for a script of which one statement at most returns rows.
  sql::Batch Query(std::string_view script, const CopySource& source = [] { return std::string_view(); });

  // Stops the running statement. Safe in a signal handler.
  virtual void Cancel() = 0;

  virtual bool InTransaction() const = 0;

 private:
  virtual void RunStatement(std::string_view text, ResultSink& sink, const CopySource& source) = 0;
};

// The database outlives the client.
std::unique_ptr<Client> ConnectLocally(sql::Database& database);

// Takes a fulmar:// or postgresql:// URL. Throws UsageError for any other.
std::unique_ptr<Client> ConnectToServer(const std::string& url);

}  // namespace fulmar::cli
