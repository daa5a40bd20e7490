#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/command.h"
#include "cli/database_flags.h"
#include "server/server.h"

namespace fulmar::cli {
namespace {

class ServeCommand final : public Command {
 public:
  std::string Name() const override { return "serve"; }
  std::string Summary() const override { return "Serve a data folder over the PostgreSQL protocol"; }

  std::vector<Flag> Flags() override {
    return database_.With({
        {"--listen", "ADDR", &server_.listen, "The loopback address to listen on"},
        {"--pg-port", "PORT", &server_.postgres_port, "The port for PostgreSQL clients, or 0 for any free one"},
        {"--max-connections", "N", &server_.max_connections, "The most sessions at one time"},
        {"--allow-dir", "DIR", &allowed_, "A folder whose files clients' SQL may read and write (repeatable)"},
    });
  }

  void Run() override {
    if (server_.max_connections == 0) throw UsageError("--max-connections must be at least 1");
    try {
      server::CheckListenAddress(server_.listen);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    sql::DatabaseOptions options = database_.Options();
    options.allowed_directories.emplace(allowed_.begin(), allowed_.end());
    sql::Database database(options);
    server::Serve(database, server_);
  }

 private:
  DatabaseFlags database_;
  server::ServerOptions server_;
  std::vector<std::string> allowed_;
};

}  // namespace

std::unique_ptr<Command> MakeServeCommand() { return std::make_unique<ServeCommand>(); }

}  // namespace fulmar::cli
