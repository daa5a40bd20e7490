#include "cli/copy_call.h"

#include <iostream>
#include <mutex>

#include "cli/copy_report.h"
#include "copy/bandwidth.h"
#include "copy/globs.h"
#include "store/disk/disk.h"

namespace fulmar::cli {
namespace {

using copy::Event;
using store::FileKind;

bool IsKind(const store::Url& url, FileKind kind, const CopyCall& call) {
  const auto status = store::StatThroughLinks(*store::OpenFileSystem(url, {call.properties}), url.path);
  return status && status->kind == kind;
}

void Show(const Event& event, const CopyCall& call) {
  if (event.kind == Event::Kind::kFailed) PrintNote(fmt::format("failed: {}", event.error->what()));
  if (event.kind == Event::Kind::kIgnored) PrintNote(fmt::format("left out: {}", event.error->what()));
  const bool is_deleted = event.kind == Event::Kind::kDeleted;
  if (!(call.verbose || call.dry_run) || !(is_deleted || event.kind == Event::Kind::kCopied)) return;
  const std::string line = fmt::format("{} {}{}", is_deleted ? "delete" : "copy",
                                       store::ToString({call.target.scheme, call.target.authority, event.target}),
                                       event.status.kind == FileKind::kFolder ? "/" : "");
  if (call.json || !call.dry_run) return PrintNote(line);
  static std::mutex output_mutex;
  const std::scoped_lock lock(output_mutex);
  std::cout << line << '\n';
}

}  // namespace

store::Url ParseUrlArgument(const std::string& text) {
  try {
    return store::ParseUrl(text);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

copy::Job MakeJob(const CopyCall& call) {
  const store::Url& source = call.source;
  copy::Job job{.target = call.target, .properties = call.properties};
  if (IsKind(source, FileKind::kFile, call) && (call.target_is_folder || IsKind(job.target, FileKind::kFolder, call))) {
    job.target.path = store::JoinPath(job.target.path, store::NameOf(source.path));
  }
  job.roots = {{source, job.target.path}};
  job.comparison = call.checksum ? copy::Comparison::kSizeAndChecksum : copy::Comparison::kSizeAndTime;
  job.preserve = {.modified_time = true, .permissions = true, .block_size = true};
  job.delete_extra = job.replace_clashes = call.delete_extra;
  job.atomic = call.atomic;
  job.dry_run = call.dry_run;
  if (!call.excludes.empty()) {
    const auto match = [globs = copy::Globs(call.excludes)](std::string_view path, const std::string& root,
                                                            FileKind kind) {
      return globs.Match(path.substr(root.size()), kind == FileKind::kFolder);
    };
    job.exclude = [match, source](const store::Url& url, FileKind kind) { return match(url.path, source.path, kind); };
    job.protect = [match, root = job.target.path](const std::string& path, FileKind kind) {
      return match(path, root, kind);
    };
  }
  job.observe = [&call](const Event& event) { Show(event, call); };
  job.chunk_bytes = call.chunk_size.bytes.value_or(0);
  job.threads = call.threads.value_or(0);
  job.listers = call.listers.value_or(0);
  job.committers = call.committers.value_or(0);
  if (call.bandwidth.bytes)
    job.bandwidth = std::make_shared<copy::Bandwidth>(static_cast<double>(*call.bandwidth.bytes));
  return job;
}

}  // namespace fulmar::cli
