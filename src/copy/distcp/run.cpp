#include "copy/distcp/run.h"

#include <set>

#include "base/log.h"
#include "copy/distcp/exit_code.h"
#include "copy/distcp/job_rules.h"
#include "copy/distcp/recorder.h"
#include "copy/distcp/snapshots.h"
#include "copy/distcp/target_tree.h"
#include "store/checksum.h"

namespace fulmar::copy::distcp {
namespace {

// One call, from its checks to its log.
class Call {
 public:
  explicit Call(const Options& options)
      : options_(options),
        files_({.properties = options.properties}),
        filter_(options.filters, files_),
        recorder_(options, files_) {}

  Counters Run(const JobRunner& run_job) {
    const std::optional<store::FileStatus> target = StatTarget();
    CheckSupport(options_.target);
    std::optional<SnapshotSync> sync;
    if (options_.snapshots) sync.emplace(options_, filter_, files_);
    Placement placement = sync ? sync->Place() : PlaceSources(options_, target, filter_, files_);
    ApplyFilter(filter_, placement);
    for (const Placed& placed : placement.sources) CheckSupport(placed.source.url);
    if (placement.shares_target && options_.delete_missing) CheckSourcesOutside(placement, options_.target, files_);

    // Before anything is changed, so that a log that can't be written stops the call.
    recorder_.StartLog();
    try {
      if (sync) sync->RenameAndDelete();
      const Summary summary =
          options_.is_atomic ? CopyAtomically(placement, run_job) : Copy(placement, options_.target, run_job);
      if (options_.track_folder) WriteListings(*options_.track_folder);
      recorder_.FinishLog(true);
      return recorder_.Count(summary);
    } catch (const Error&) {
      TidyUp([&] { recorder_.FinishLog(false); });
      throw;
    }
  }

 private:
  // A second failure must not hide the first.
  static void TidyUp(const std::function<void()>& action) {
    try {
      action();
    } catch (const Error& error) {
      Log(LogLevel::kWarning, "{}", error.what());
    }
  }

  std::optional<store::FileStatus> StatTarget() {
    try {
      return options_.was_target_missing ? std::nullopt : files_.Stat(options_.target);
    } catch (const Error& error) {
      throw Error(kInvalidInput, "{}", error.what());
    }
  }

  void CheckSupport(const store::Url& url) {
    if (!checked_stores_.insert(&files_.Of(url)).second) return;
    if (options_.Preserves('a')) CheckExtended(url, kNoAccessLists, "ACLs");
    if (options_.Preserves('x')) CheckExtended(url, kNoExtendedAttributes, "extended attributes");
  }

  // HDFS can have either switched off.
  void CheckExtended(const store::Url& url, SqlState state, std::string_view what) {
    store::FileSystem& files = files_.Of(url);
    if (!files.Can().has_blocks)
      throw Error(state, "{} can't be preserved for {}, which is not on HDFS", what, ToString(url));
    try {
      store::Attributes ignored;
      files.ReadExtended("/", state == kNoAccessLists, state == kNoExtendedAttributes, ignored);
    } catch (const Error& error) {
      throw Error(state, "{} can't be preserved for {}: {}", what, ToString(url), error.what());
    }
  }

  Summary Copy(const Placement& placement, const store::Url& destination, const JobRunner& run_job) {
    Job job = MakeJob(options_, placement, destination, filter_, files_);
    std::set<std::string> uncounted;
    for (const Root& root : job.roots) {
      if (!root.keep_attributes) uncounted.insert(root.target);
    }
    job.observe = [&](const Event& event) {
      if (event.kind == Event::Kind::kFolder && uncounted.contains(event.target)) return;
      recorder_.Record(event);
      // Hadoop would take the new bytes for damage.
      const bool is_changed = event.kind == Event::Kind::kCopied || event.kind == Event::Kind::kAppended;
      if (is_changed && event.old_status != nullptr && destination.scheme == "file") {
        files_.Remove(WithPath(destination, ChecksumFileOf(event.target)), store::FileKind::kFile);
      }
    };
    const Summary summary = job.roots.empty() ? Summary{} : run_job(job);
    if (placement.shares_target && options_.delete_missing) RemoveUnplaced(placement, destination, filter_, files_);
    return summary;
  }

  Summary CopyAtomically(const Placement& placement, const JobRunner& run_job) {
    const store::Url staged = StagingPlace(placement);
    store::FileSystem& files = files_.Of(options_.target);
    try {
      if (placement.sources.empty()) files.MakeFolder(staged.path);
      const Summary summary = Copy(placement, staged, run_job);
      files.MakeFolder(std::string(store::ParentOf(options_.target.path)));
      files.Rename(staged.path, options_.target.path);
      files.Sync(options_.target.path);
      return summary;
    } catch (const Error&) {
      TidyUp([&] {
        if (const auto status = files_.Stat(staged)) files_.Remove(staged, status->kind);
      });
      throw;
    }
  }

  // The same for the same call, so that it carries on from a run that was killed.
  store::Url StagingPlace(const Placement& placement) {
    const store::Url& target = options_.target;
    if (!files_.Of(target).Can().has_folders) {
      throw Error(sqlstate::kUnsupported, "-atomic needs a rename, which the store of {} lacks", ToString(target));
    }
    const store::Url folder =
        options_.staging_folder.value_or(WithPath(target, std::string(store::ParentOf(target.path))));
    if (folder.scheme != target.scheme || folder.authority != target.authority) {
      throw Error(sqlstate::kUnsupported, "{} and {} are on different file systems", ToString(folder),
                  ToString(target));
    }
    uint32_t digest = store::ExtendCrc32c(0, target.path);
    for (const Placed& placed : placement.sources) digest = store::ExtendCrc32c(digest, ToString(placed.source.url));
    return Under(folder, fmt::format("._WIP_{}{}", store::NameOf(target.path), digest));
  }

  void WriteListings(const store::Url& folder) {
    const std::string target_listing = EncodeListing(ListTarget(options_.target, filter_, files_));
    files_.WriteFile(Under(folder, "source_sorted.seq"), EncodeListing(recorder_.SourceListing()));
    files_.WriteFile(Under(folder, "target_sorted.seq"), target_listing);
  }

  const Options& options_;
  Files files_;
  Filter filter_;
  Recorder recorder_;
  std::set<const store::FileSystem*> checked_stores_;
};

}  // namespace

Counters Run(const Options& options, const JobRunner& run_job) { return Call(options).Run(run_job); }

}  // namespace fulmar::copy::distcp
