#include <chrono>
#include <iostream>
#include <mutex>

#include "cli/command.h"
#include "cli/copy_report.h"
#include "copy/bandwidth.h"
#include "copy/globs.h"
#include "copy/pipeline.h"
#include "store/disk/disk.h"

namespace fulmar::cli {
namespace {

using copy::Event;
using store::FileKind;

bool IsKind(const store::Url& url, FileKind kind) {
  const auto status = store::StatThroughLinks(*store::OpenFileSystem(url), url.path);
  return status && status->kind == kind;
}

store::Url ParseArgument(const std::string& text) {
  try {
    return store::ParseUrl(text);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

class CopyCommand final : public Command {
 public:
  std::string Name() const override { return "copy"; }
  std::string Summary() const override { return "Make TARGET hold the contents of SOURCE, moving only what differs"; }

  std::vector<Flag> Flags() override {
    const auto once = [](Flag flag) {
      flag.is_setting = false;
      return flag;
    };
    return {
        {"SOURCE", "URL", &source_, "A file or folder: a path, or a file, s3, gs, hdfs, webhdfs or swebhdfs URL"},
        {"TARGET", "URL", &target_, "Where it goes"},
        once({"--delete", "", &delete_, "Once all is copied, remove what the source lacks"}),
        once({"--exclude", "GLOB", &excludes_, "Neither copy nor delete what matches; may be repeated"}),
        {"--checksum", "", &checksum_, "Compare files by checksum rather than by time"},
        once({"--atomic", "", &atomic_, "Make a new TARGET appear at once, when it is whole"}),
        once({"--dry-run", "", &dry_run_, "List what would be copied and deleted, and change nothing"}),
        {"--bandwidth", "RATE", &bandwidth_, "The most bytes a second for the whole job, such as 50MB"},
        once({"--json", "", &json_, "Print the summary as JSON"}),
        once({"-v,--verbose", "", &verbose_, "List what is copied and deleted"}),
        once({"--threads", "N", &threads_, "Transfers at a time; by default what suits the stores"}),
        {"--listers", "N", &listers_, "Folders listed at a time"},
        {"--committers", "N", &committers_, "Files committed at a time"},
        {"--chunk-size", "SIZE", &chunk_size_, "Larger files are moved in parts of this size, in parallel"},
    };
  }

  void Run() override {
    const auto start = std::chrono::steady_clock::now();
    std::stop_source stop;
    copy::Pipeline pipeline(MakeJob(), {.stop = stop.get_token()});
    const std::chrono::duration<double> submission = std::chrono::steady_clock::now() - start;
    const auto print_summary = [&](const std::string& error) {
      copy::Summary summary = pipeline.Progress();
      summary.submission_seconds = submission.count();
      const bool has_begun = summary.folders + summary.files_queued > 0;
      if (json_ || error.empty() || has_begun) std::cout << FormatSummary(summary, json_, dry_run_, error);
    };
    try {
      const CopyWatcher watcher(stop, [&] { return pipeline.Progress(); });
      pipeline.Run();
    } catch (const Error& error) {
      print_summary(error.what());
      throw;
    }
    print_summary("");
  }

 private:
  copy::Job MakeJob() {
    if (bandwidth_.bytes == 0) throw UsageError("--bandwidth must be more than 0");
    const store::Url source = ParseArgument(source_);
    copy::Job job{.target = ParseArgument(target_)};
    if (IsKind(source, FileKind::kFile) && (target_.ends_with('/') || IsKind(job.target, FileKind::kFolder))) {
      job.target.path = store::JoinPath(job.target.path, store::NameOf(source.path));
    }
    job.roots = {{source, job.target.path}};
    job.comparison = checksum_ ? copy::Comparison::kSizeAndChecksum : copy::Comparison::kSizeAndTime;
    job.preserve = {.modified_time = true, .permissions = true, .block_size = true};
    job.delete_extra = job.replace_clashes = delete_;
    job.atomic = atomic_;
    job.dry_run = dry_run_;
    if (!excludes_.empty()) {
      const auto match = [globs = copy::Globs(excludes_)](std::string_view path, const std::string& root,
                                                          FileKind kind) {
        return globs.Match(path.substr(root.size()), kind == FileKind::kFolder);
      };
      job.exclude = [match, source](const store::Url& url, FileKind kind) {
        return match(url.path, source.path, kind);
      };
      job.protect = [match, root = job.target.path](const std::string& path, FileKind kind) {
        return match(path, root, kind);
      };
    }
    job.observe = [this, target = job.target](const Event& event) { Show(event, target); };
    job.chunk_bytes = chunk_size_.bytes.value_or(0);
    job.threads = threads_.value_or(0);
    job.listers = listers_.value_or(0);
    job.committers = committers_.value_or(0);
    if (bandwidth_.bytes) job.bandwidth = std::make_shared<copy::Bandwidth>(static_cast<double>(*bandwidth_.bytes));
    return job;
  }

  void Show(const Event& event, const store::Url& root) {
    if (event.kind == Event::Kind::kFailed) PrintNote(fmt::format("failed: {}", event.error->what()));
    if (event.kind == Event::Kind::kIgnored) PrintNote(fmt::format("left out: {}", event.error->what()));
    const bool is_deleted = event.kind == Event::Kind::kDeleted;
    if (!(verbose_ || dry_run_) || !(is_deleted || event.kind == Event::Kind::kCopied)) return;
    const std::string line = fmt::format("{} {}{}", is_deleted ? "delete" : "copy",
                                         store::ToString({root.scheme, root.authority, event.target}),
                                         event.status.kind == FileKind::kFolder ? "/" : "");
    if (json_ || !dry_run_) return PrintNote(line);
    const std::scoped_lock lock(output_mutex_);
    std::cout << line << '\n';
  }

  std::string source_;
  std::string target_;
  std::vector<std::string> excludes_;
  bool delete_ = false;
  bool checksum_ = false;
  bool atomic_ = false;
  bool dry_run_ = false;
  bool json_ = false;
  bool verbose_ = false;
  ByteSize bandwidth_;
  ByteSize chunk_size_;
  std::optional<unsigned> threads_;
  std::optional<unsigned> listers_;
  std::optional<unsigned> committers_;
  std::mutex output_mutex_;
};

}  // namespace

std::unique_ptr<Command> MakeCopyCommand() { return std::make_unique<CopyCommand>(); }

}  // namespace fulmar::cli
