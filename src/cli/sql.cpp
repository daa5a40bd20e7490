#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <optional>
#include <system_error>

#include "base/version.h"
#include "cli/command.h"
#include "cli/database_flags.h"
#include "cli/output.h"
#include "cli/shell.h"

namespace fulmar::cli {
namespace {

class SqlCommand final : public Command {
 public:
  std::string Name() const override { return "sql"; }
  std::string Summary() const override { return "Run SQL on a data folder or a server, or open a shell"; }

  std::vector<Flag> Flags() override {
    return database_.With({
        {.names = "-c,--command", .value_name = "SQL", .target = &text_, .help = "The SQL to run", .is_setting = false},
        {.names = "-f,--file",
         .value_name = "FILE",
         .target = &file_,
         .help = "A file of SQL to run, or - for standard input",
         .excludes = "--command",
         .is_setting = false},
        {"--format", "FORMAT", &format_, "How results are printed", {"table", "csv", "json"}},
        {.names = "--server",
         .value_name = "URL",
         .target = &server_,
         .help = "A server to use instead of a data folder, as fulmar://HOST:PORT or postgresql://HOST:PORT",
         .excludes = "--data"},
    });
  }

  void Run() override {
    const auto close = [](std::FILE* stream) { std::fclose(stream); };
    std::unique_ptr<std::FILE, decltype(close)> file;
    if (file_ && *file_ != "-") {
      file.reset(std::fopen(file_->c_str(), "rb"));
      if (!file) throw Error(sqlstate::kUndefinedFile, "{}: {}", *file_, std::generic_category().message(errno));
    }
    std::optional<sql::Database> database;
    const auto client =
        server_ ? ConnectToServer(*server_) : ConnectLocally(database.emplace(database_.PrepareFolder()));
    const auto printer = MakePrinter(format_, std::cout);
    const bool is_interactive = !text_ && !file_ && isatty(STDIN_FILENO) != 0;
    const auto input = is_interactive ? ReadTerminal() : ReadStream(file ? file.get() : stdin);

    Shell shell(*client, *printer, *input);
    if (is_interactive) {
      std::cerr << "Fulmar " << Version() << ". End each statement with a semicolon. \\q or Ctrl-D quits.\n";
      shell.Converse();
    } else if (text_) {
      shell.RunText(*text_);
    } else {
      shell.RunScript();
    }
  }

 private:
  DatabaseFlags database_;
  std::optional<std::string> server_;
  std::optional<std::string> text_;
  std::optional<std::string> file_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> MakeSqlCommand() { return std::make_unique<SqlCommand>(); }

}  // namespace fulmar::cli
