#include "copy/pipeline.h"

#include <algorithm>

#include "base/log.h"
#include "copy/context.h"
#include "copy/finisher.h"
#include "copy/overlap.h"
#include "copy/stage.h"
#include "copy/transfers.h"
#include "copy/walker.h"

namespace fulmar::copy {
namespace {

// Listers hold listings in memory, so their number is bounded by more than the stores.
constexpr unsigned kMostListers = 16;

unsigned WidestThreads(Context& context) {
  unsigned threads = context.Target().Can().preferred_threads;
  for (const Root& root : context.TheJob().roots) {
    threads = std::max(threads, context.StoreOf(root.source).Can().preferred_threads);
  }
  return threads;
}

// Before this job begins any of its own.
void AbortHiddenUploads(Context& context, unsigned threads) {
  if (context.TheJob().dry_run || context.Target().Can().has_folders) return;
  Stage stage(threads, threads);
  for (const Root& root : context.TheJob().roots) {
    stage.Push([&] {
      if (context.IsStopping()) return;
      const auto failure = FailureOf([&] { context.Target().AbortHiddenUploads(root.target); });
      if (!failure) return;
      if (failure->State() != sqlstate::kPermissionDenied && failure->State() != sqlstate::kUnsupported) {
        return context.Fail(*failure);
      }
      Log(LogLevel::kDebug, "abandoned uploads may be left: {}", failure->what());
    });
  }
  stage.Drain();
  context.ThrowIfFailed();
}

void CopyRoots(Context& context, const std::vector<Root>& roots) {
  const Job& job = context.TheJob();
  const unsigned threads = WidestThreads(context);
  AbortHiddenUploads(context, threads);

  Finisher finisher(context, job.committers > 0 ? job.committers : threads);
  Transfers transfers(context, threads);
  Walker walker(context, transfers, finisher, job.listers > 0 ? job.listers : std::min(threads, kMostListers));
  walker.Walk(roots);
  context.MarkListed();
  transfers.Finish();
  finisher.RemoveTemporaries();
  if (job.delete_extra && !FailureOf([&] { context.ThrowIfFailed(); })) {
    // The copies are durable before anything is deleted, since a file may just have moved.
    if (!job.dry_run) context.Target().Sync(job.target.path);
    finisher.DeleteExtras();
    walker.WalkClashes();
    transfers.Finish();
  }
  finisher.SetFolderAttributes();
  context.ThrowIfFailed();
  if (!job.dry_run) context.Target().Sync(job.target.path);
}

void CheckAtomic(Context& context) {
  const std::string& path = context.TheJob().roots.at(0).target;
  const std::string url = store::ToString(context.TargetUrl(path));
  if (!context.Target().Can().has_folders) {
    throw Error(sqlstate::kUnsupported, "{} can't be made at once, since its store has no renames", url);
  }
  if (context.Target().Stat(path))
    throw Error(store::kFileExists, "{} exists already, so it can't be made at once", url);
}

// The staging name depends on the target's alone, so that a killed job resumes.
void CopyAtomically(Context& context) {
  Root staged = context.TheJob().roots.at(0);
  const std::string path = staged.target;
  const std::string parent(store::ParentOf(path));
  staged.target = store::JoinPath(parent, store::TemporaryStem(path) + "staged");
  try {
    CopyRoots(context, {staged});
    context.Target().Rename(staged.target, path);
  } catch (const Error&) {
    FailureOf([&] { context.TargetForCleaning().RemoveFolder(staged.target); });
    throw;
  }
  context.Target().Sync(parent);
}

// What a killed job left in the staging folder may no longer belong there.
Job Completed(Job job) {
  if (job.atomic) {
    job.delete_extra = job.replace_clashes = true;
    job.protect = nullptr;
  }
  return job;
}

}  // namespace

Pipeline::Pipeline(Job job, Runtime runtime)
    : context_(std::make_unique<Context>(Completed(std::move(job)), std::move(runtime))) {}

Pipeline::~Pipeline() = default;

Summary Pipeline::Run() {
  const Job& job = context_->TheJob();
  const auto failure = FailureOf([&] {
    RefuseOverlaps(*context_);
    if (job.atomic) CheckAtomic(*context_);
    job.atomic && !job.dry_run ? CopyAtomically(*context_) : CopyRoots(*context_, job.roots);
  });
  context_->MarkEnded();
  if (failure) throw Error(*failure);
  return Progress();
}

Summary Pipeline::Progress() const { return context_->Progress(); }

}  // namespace fulmar::copy
