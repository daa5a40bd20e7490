#include <iostream>

#include "cli/command.h"
#include "cli/server_url.h"
#include "cli/status_server.h"
#include "server/http/channel.h"

namespace fulmar::cli {
namespace {

namespace http = server::http;

class StatusCommand final : public Command {
 public:
  std::string Name() const override { return "status"; }
  std::string Summary() const override { return "Show the lag, jobs and errors of a running replicator"; }

  std::vector<Flag> Flags() override {
    return {{"URL", "URL", &url_, "The replicator's --http-port, as in fulmar://127.0.0.1:8435"},
            {.names = "--json", .target = &json_, .help = "Print it as JSON, with every table", .is_setting = false}};
  }

  void Run() override {
    const std::optional<ServerUrl> url = ParseServerUrl(url_);
    if (!url || url->is_hive) throw UsageError("the URL is a replicator's, such as fulmar://127.0.0.1:8435");
    const http::Reply reply = url->Get(kStatusPath, json_ ? "application/json" : "text/plain");
    if (reply.status == http::Status::kUnauthorized) throw url->Unauthorized();
    if (reply.status == http::Status::kBadRequest && !url->is_encrypted) throw http::TlsRequired();
    if (reply.status != http::Status::kOk) {
      throw Error(sqlstate::kWrongObjectType,
                  "{} is not a replicator's --http-port; on a server, query system.replication", url->Text());
    }
    std::cout << reply.body;
  }

 private:
  std::string url_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeStatusCommand() { return std::make_unique<StatusCommand>(); }

}  // namespace fulmar::cli
