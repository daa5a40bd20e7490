#include "cluster/migrate.h"

#include <iostream>

#include "cli/command.h"
#include "cli/database_flags.h"

namespace fulmar::cli {
namespace {

class MigrateCommand final : public Command {
 public:
  std::string Name() const override { return "migrate"; }
  std::string Summary() const override { return "Copy a data folder into a new cluster"; }

  std::vector<Flag> Flags() override {
    return {{"--data", "DIR", &database_.data, "The data folder, which no server may have open"},
            {"--catalog", "URL", &catalog_, "The PostgreSQL database for the cluster"},
            {"--storage", "URL", &storage_, "An empty place for the cluster's tablets and log"}};
  }

  void Run() override {
    if (!catalog_ || !storage_) throw UsageError("--catalog and --storage are required");
    database_.RequireDatabase();
    const sql::Database database(database_.Options());
    const cluster::Migrated migrated = cluster::Migrate(database.Tables(), database_.data, *catalog_, *storage_);
    std::cout << fmt::format("Migrated. Tables: {}, tablets: {}, bytes: {}.\n", migrated.tables, migrated.tablets,
                             migrated.bytes);
  }

 private:
  DatabaseFlags database_;
  std::optional<std::string> catalog_;
  std::optional<std::string> storage_;
};

}  // namespace

std::unique_ptr<Command> MakeMigrateCommand() { return std::make_unique<MigrateCommand>(); }

}  // namespace fulmar::cli
