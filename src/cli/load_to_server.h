#pragma once

#include <string>

#include "cli/client.h"
#include "ingest/destination.h"
#include "sql/session.h"

namespace fulmar::cli {

// A server, to which the rows that `session` reads are sent with COPY FROM STDIN.
class ServerDestination final : public ingest::Destination {
 public:
  ServerDestination(Client& server, sql::Session& session) : server_(server), session_(session) {}

  sql::Batch Run(const std::string& statement) override;
  uint64_t Insert(const std::string& target, const std::string& query) override;

 private:
  Client& server_;
  sql::Session& session_;
};

}  // namespace fulmar::cli
