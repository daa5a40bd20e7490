#include <iostream>
#include <optional>

#include "cli/client.h"
#include "cli/command.h"
#include "cli/database_flags.h"

namespace fulmar::cli {
namespace {

class ProblemPrinter final : public ResultSink {
 public:
  size_t Count() const { return count_; }

  void Begin(const std::vector<sql::Column>& /*columns*/) override {}
  void Rows(const sql::Batch& batch) override {
    for (const sql::Value& line : batch.values) std::cout << line.As<std::string>() << '\n';
    std::cout.flush();
    count_ += batch.RowCount();
  }
  void End(std::string_view /*tag*/) override {}

 private:
  size_t count_ = 0;
};

class CheckCommand final : public Command {
 public:
  std::string Name() const override { return "check"; }
  std::string Summary() const override { return "Read every file against its checksums and the catalog"; }

  std::vector<Flag> Flags() override {
    return database_.With({{.names = "--server",
                            .value_name = "URL",
                            .target = &server_,
                            .help = "A server whose data folder to check",
                            .excludes = "--data"}});
  }

  void Run() override {
    if (!server_) database_.RequireDatabase();
    std::optional<sql::Database> database;
    const auto client =
        server_ ? ConnectToServer(*server_) : ConnectLocally(database.emplace(database_.PrepareFolder()));
    ProblemPrinter problems;
    client->Run("SELECT file || coalesce(' (table ' || table_name || ')', '') || ': ' || problem FROM fulmar_check()",
                problems, nullptr);
    if (problems.Count() > 0) {
      throw Error(sqlstate::kCorruptData, "found {} problem{}", problems.Count(), problems.Count() == 1 ? "" : "s");
    }
    std::cout << "No problems found.\n";
  }

 private:
  DatabaseFlags database_;
  std::optional<std::string> server_;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace fulmar::cli
