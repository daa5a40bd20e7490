#include <chrono>
#include <iostream>

#include "cli/command.h"
#include "cli/copy_report.h"
#include "cli/yarn_copy.h"
#include "cli/yarn_flags.h"
#include "copy/pipeline.h"

namespace fulmar::cli {
namespace {

// Sets `summary` even if it throws.
void CopyHere(const CopyCall& call, copy::Summary& summary) {
  const auto start = std::chrono::steady_clock::now();
  const std::stop_source stop;
  copy::Pipeline pipeline(MakeJob(call), {.stop = stop.get_token()});
  const std::chrono::duration<double> submission = std::chrono::steady_clock::now() - start;
  const auto record = [&] {
    summary = pipeline.Progress();
    summary.submission_seconds = submission.count();
  };
  try {
    const CopyWatcher watcher(stop, [&] { return pipeline.Progress(); });
    pipeline.Run();
  } catch (const Error&) {
    record();
    throw;
  }
  record();
}

class CopyCommand final : public Command {
 public:
  std::string Name() const override { return "copy"; }
  std::string Summary() const override { return "Make TARGET hold the contents of SOURCE, moving only what differs"; }

  std::vector<Flag> Flags() override {
    return yarn_.With({
        {"SOURCE", "URL", &source_, "A file or folder: a path, or a file, s3, gs, hdfs, webhdfs or swebhdfs URL"},
        {"TARGET", "URL", &target_, "Where it goes"},
        ForOneCall({"--delete", "", &call_.delete_extra, "Once all is copied, remove what the source lacks"}),
        ForOneCall({"--exclude", "GLOB", &call_.excludes, "Neither copy nor delete what matches; may be repeated"}),
        {"--checksum", "", &call_.checksum, "Compare files by checksum rather than by time"},
        ForOneCall({"--atomic", "", &call_.atomic, "Make a new TARGET appear at once, when it is whole"}),
        ForOneCall({"--dry-run", "", &call_.dry_run, "List what would be copied and deleted, and change nothing"}),
        {"--bandwidth", "RATE", &call_.bandwidth, "The most bytes a second for the whole job, such as 50MB"},
        ForOneCall({"--json", "", &call_.json, "Print the summary as JSON"}),
        ForOneCall({"-v,--verbose", "", &call_.verbose, "List what is copied and deleted"}),
        ForOneCall({"--threads", "N", &call_.threads, "Transfers at a time; by default what suits the stores"}),
        {"--listers", "N", &call_.listers, "Folders listed at a time"},
        {"--committers", "N", &call_.committers, "Files committed at a time"},
        {"--chunk-size", "SIZE", &call_.chunk_size, "Larger files are moved in parts of this size, in parallel"},
    });
  }

  void Run() override {
    if (call_.bandwidth.bytes == 0) throw UsageError("--bandwidth must be more than 0");
    call_.source = ParseUrlArgument(source_);
    call_.target = ParseUrlArgument(target_);
    call_.target_is_folder = target_.ends_with('/');
    call_.properties = yarn_.Overrides();
    copy::Summary summary;
    const auto print_summary = [&](const std::string& error) {
      const bool has_begun = summary.folders + summary.files_queued > 0;
      if (call_.json || error.empty() || has_begun)
        std::cout << FormatSummary(summary, call_.json, call_.dry_run, error);
    };
    try {
      // A dry run moves nothing, and its list is for this terminal.
      (yarn_.IsChosen() && !call_.dry_run ? CopyOnYarn : CopyHere)(call_, summary);
    } catch (const Error& error) {
      print_summary(error.what());
      throw;
    }
    print_summary("");
  }

 private:
  std::string source_;
  std::string target_;
  CopyCall call_;
  YarnFlags yarn_;
};

}  // namespace

std::unique_ptr<Command> MakeCopyCommand() { return std::make_unique<CopyCommand>(); }

}  // namespace fulmar::cli
