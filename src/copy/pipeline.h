#pragma once

#include <memory>
#include <stop_token>

#include "copy/job.h"
#include "copy/mover.h"
#include "copy/stores.h"
#include "copy/summary.h"
#include "store/retrier.h"

namespace fulmar::copy {

class Context;

// What a job runs on.
struct Runtime {
  std::stop_token stop;
  Mover* mover = nullptr;  // Outlives the pipeline. Without one, the bytes move in this process.
  store::RetryPolicy retry;
  StoreOpener open = store::OpenFileSystem;
};

// Coordinates one job: lists, compares, splits, has the bytes moved, commits and deletes. Listing runs thousands of
// files ahead of a Mover that blocks, so the Mover may wait for Progress to show whether the job is small.
class Pipeline {
 public:
  explicit Pipeline(Job job, Runtime runtime = {});
  ~Pipeline();

  // Call once. Returning means that all was done and is durable. A file that fails does not stop the others; the first
  // failure is thrown at the end, and then nothing was deleted. A source that is missing gives
  // sqlstate::kUndefinedFile, an overlap kBadParameter, and a stop kCancelled. No temporary file is left either way.
  Summary Run();
  // From any thread, before, during or after Run.
  Summary Progress() const;

 private:
  std::unique_ptr<Context> context_;
};

}  // namespace fulmar::copy
