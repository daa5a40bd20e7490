#include <iostream>

#include "cli/command.h"
#include "cli/copy_call.h"
#include "cli/copy_report.h"
#include "cli/replicator.h"
#include "cli/status_server.h"
#include "cli/tls_flags.h"
#include "cli/yarn_flags.h"

namespace fulmar::cli {
namespace {

ServerUrl ParseEnd(std::string_view flag, const std::string& text) {
  if (std::optional<ServerUrl> url = ParseServerUrl(text)) return *url;
  throw UsageError(fmt::format("{} needs a URL such as fulmar://127.0.0.1:8433 or hive://127.0.0.1:9083", flag));
}

void RequireAllDone(const replicate::Status& status) {
  size_t failures = 0;
  for (const replicate::TableReport& table : status.service.tables) failures += table.status.error.empty() ? 0 : 1;
  if (failures > 0) throw Error(sqlstate::kWrongState, "tables that were not replicated: {}", failures);
  if (status.service.jobs.given_up > 0) throw Error(sqlstate::kWrongState, "some jobs failed too often; run it again");
  std::cout << fmt::format("caught up; jobs: {}, bytes copied: {}\n", status.service.jobs_done,
                           fmt::group_digits(status.bytes_copied));
}

class ReplicateCommand final : public Command {
 public:
  std::string Name() const override { return "replicate"; }
  std::string Summary() const override {
    return "Keep the tables of a Fulmar server or a Hive lake in step in another";
  }

  std::vector<Flag> Flags() override {
    return yarn_.With({
        {"--from", "URL", &source_, "The source: fulmar://HOST:HTTP_PORT or hive://HOST:9083"},
        {"--to", "URL", &target_, "The target, in the same form"},
        {"--tables", "GLOB", &call_.route.patterns,
         "Only these, as in 'sales.*', or with '!' not these; may be repeated"},
        {"--to-root", "URL", &target_root_, "Hive: the folder that the files are copied under"},
        {"--from-root", "URL", &source_roots_, "Hive: a folder that --to-root stands for; may be repeated"},
        {"--state", "DIR|URL", &call_.state, "The job log: a folder, or a postgresql:// URL that standbys share"},
        ForOneCall({"--once", "", &call_.service.once, "Stop when the target has caught up"}),
        ForOneCall(
            {"--verify", "", &verifies_, "List what differs, and change nothing; with --once, after catching up"}),
        ForOneCall(
            {"--overwrite", "", &call_.route.may_overwrite, "Replace the target's own objects that are in the way"}),
        {"--relay", "", &call_.route.always_relays,
         "Send tablets through the servers even if both stores are in reach"},
        {"--bandwidth", "RATE", &bandwidth_, "The most bytes a second for all jobs together, such as 50MB"},
        {"--objective", "SECONDS", &objective_seconds_, "The lag that counts as late in the metrics"},
        {"--http-port", "N", &http_port_, "Serve /metrics and `fulmar status` on this port of 127.0.0.1"},
        {"--http-password", "TEXT", &http_.password, "The password of the user admin, which that port then needs"},
        {"--http-tls-cert", "FILE", &certificate_, "A certificate and its chain, in PEM; that port then needs TLS"},
        {"--http-tls-key", "FILE", &key_, "The certificate's private key, in PEM"},
    });
  }

  void Run() override {
    CompleteCall();
    CompleteStatusOptions();
    Replicator replicator(call_);
    std::optional<StatusServer> status;
    if (http_port_) status.emplace(http_, [&] { return replicator.Status(); });
    const std::stop_source stop;
    const CopyWatcher interrupts(stop, nullptr);
    if (call_.service.once || !verifies_) replicator.Run(stop.get_token());
    if (call_.service.once) {
      if (stop.stop_requested()) throw Error(sqlstate::kCancelled, "stopped before the target had caught up");
      RequireAllDone(replicator.Status());
    }
    if (!verifies_) return;
    const uint64_t differences = replicator.Verify(stop.get_token());
    if (differences > 0) throw Error(sqlstate::kWrongState, "differences: {}", differences);
    std::cout << "no differences\n";
  }

 private:
  void CompleteCall() {
    call_.source = ParseEnd("--from", source_);
    call_.target = ParseEnd("--to", target_);
    if (!call_.source.is_hive && call_.target.is_hive) throw UsageError("a Fulmar source needs a Fulmar target");
    if (call_.source.Text() == call_.target.Text()) throw UsageError("--from and --to are the same");
    if (!call_.source.is_hive && (target_root_ || !source_roots_.empty())) {
      throw UsageError("--to-root and --from-root are for a Hive source; a Fulmar target has its own --storage");
    }
    if (call_.target.is_hive && !target_root_) throw UsageError("a Hive target needs --to-root");
    if (bandwidth_.bytes == 0) throw UsageError("--bandwidth must be more than 0");
    if (target_root_) call_.route.target_root = ParseUrlArgument(*target_root_);
    for (const std::string& root : source_roots_) call_.route.source_roots.push_back(ParseUrlArgument(root));
    call_.service.objective_seconds = objective_seconds_;
    call_.bytes_per_second = static_cast<double>(bandwidth_.bytes.value_or(0));
    call_.properties = yarn_.Overrides();
    call_.uses_yarn = yarn_.IsChosen();
  }

  void CompleteStatusOptions() {
    if (http_port_ > UINT16_MAX) throw UsageError("--http-port must be at most 65535");
    if (http_.password == "") throw UsageError("--http-password can't be empty");
    http_.port = static_cast<uint16_t>(http_port_.value_or(0));
    http_.tls = ServerTls("--http-tls", certificate_, key_);
  }

  ReplicateCall call_{.state = "fulmar-replication"};
  std::string source_;
  std::string target_;
  std::optional<std::string> target_root_;
  std::vector<std::string> source_roots_;
  bool verifies_ = false;
  ByteSize bandwidth_;
  unsigned objective_seconds_ = 60;
  std::optional<unsigned> http_port_;
  StatusOptions http_;
  std::string certificate_;
  std::string key_;
  YarnFlags yarn_;
};

}  // namespace

std::unique_ptr<Command> MakeReplicateCommand() { return std::make_unique<ReplicateCommand>(); }

}  // namespace fulmar::cli
