#include "cli/yarn_copy.h"

#include <unistd.h>

#include "base/struct_codec.h"
#include "cli/copy_report.h"
#include "copy/yarn/application.h"
#include "copy/yarn/copy_work.h"

namespace fulmar::cli {
namespace {

namespace yarn = copy::yarn;

class PlainCopyWork final : public yarn::CopyWork {
 public:
  explicit PlainCopyWork(const yarn::JobFile& job) : CopyWork(job), call_(DecodeFields<CopyCall>(job.request.payload)) {
    call_.properties = job.settings.properties;
  }

 private:
  std::string Direct(const JobRunner& run) override {
    run(MakeJob(call_));
    return "";
  }

  CopyCall call_;
};

}  // namespace

std::string RunCopyWork(yarn::Request request, const yarn::Properties& overrides, copy::Summary& summary) {
  const yarn::Settings settings = yarn::ReadSettings(overrides, kCopyContainer);
  request.tasks_at_once = settings.worker_threads;
  request.is_watched = !request.is_detached && isatty(STDERR_FILENO) != 0;
  const std::stop_source stop;
  const CopyWatcher interrupts(stop, nullptr);
  yarn::CircuitBreaker breaker;
  yarn::Application application(settings, request, breaker, stop.get_token());
  if (request.is_detached) return application.Id();

  summary.submission_seconds = application.SubmissionSeconds();
  const auto show = [&](std::string_view progress) {
    summary = DecodeFields<copy::Summary>(progress);
    summary.submission_seconds = application.SubmissionSeconds();
    ShowProgress(summary);
  };
  return application.Wait(show, stop.get_token());
}

void CopyOnYarn(const CopyCall& call, copy::Summary& summary) {
  RunCopyWork({.kind = std::string(kCopyKind), .payload = EncodeFields(call), .stores = {call.source, call.target}},
              call.properties, summary);
}

std::unique_ptr<yarn::Work> MakeCopyWork(const yarn::JobFile& job) { return std::make_unique<PlainCopyWork>(job); }

}  // namespace fulmar::cli
