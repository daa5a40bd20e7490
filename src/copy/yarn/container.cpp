#include "copy/yarn/container.h"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "base/log.h"
#include "base/pause.h"
#include "base/struct_codec.h"
#include "copy/yarn/answer.h"
#include "copy/yarn/master_link.h"
#include "store/local_file.h"

namespace fulmar::copy::yarn {
namespace {

constexpr std::chrono::seconds kProgressInterval{1};
constexpr std::string_view kStartedFile = "started";

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw Error(sqlstate::kWrongState, "only YARN runs this command: {} is not set", name);
  return value;
}

JobFile EnterJob() {
  Log(LogLevel::kInfo, "running in {}", Variable("CONTAINER_ID"));
  store::LocalFile file(kJobFile, O_RDONLY);
  auto job = DecodeFields<JobFile>(file.Read(file.Size()));
  InstallCredentials(job.credentials, std::filesystem::current_path());
  return job;
}

struct Progress {
  double fraction = 0;
  std::string details;
};

// Passes on the latest progress at a steady pace, on a thread of its own, so that a slow store delays no work.
class ProgressRelay {
 public:
  ProgressRelay(MasterLink& master, const StagingFolder* watched)
      : master_(master), watched_(watched), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

  void Set(double fraction, std::string details) {
    const std::scoped_lock lock(mutex_);
    latest_ = {fraction, std::move(details)};
  }

  Progress Latest() {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  void Run(const std::stop_token& stop) {
    for (std::string written; Pause(kProgressInterval, stop);) {
      const Progress progress = Latest();
      master_.ReportProgress(progress.fraction);
      if (watched_ == nullptr || progress.details == written) continue;
      try {
        watched_->Write(kProgressFile, {progress.details});
        written = progress.details;
      } catch (const Error& error) {
        Log(LogLevel::kWarning, "can't report progress: {}", error.what());
      }
    }
  }

  MasterLink& master_;
  const StagingFolder* watched_;
  std::mutex mutex_;
  Progress latest_;
  std::jthread thread_;
};

Ending Coordinate(const WorkMaker& make_work, const JobFile& job, const StagingFolder& staging, MasterLink& master,
                  WorkerPool& workers) {
  std::string container = Variable("CONTAINER_ID");
  const bool is_first = staging.Remembered(kStartedFile, [&] { return container; }) == container;
  ProgressRelay relay(master, job.request.is_watched ? &staging : nullptr);
  const Coordination coordination{is_first, workers, std::bind_front(&ProgressRelay::Set, &relay)};
  Answer answer = Answer::Of([&] { return make_work(job, staging)->Coordinate(coordination); });
  return {std::move(answer), relay.Latest().details};
}

// The first thread to lose the coordinator ends the process, since the others' tasks are being done again elsewhere.
[[noreturn]] void ServeAndExit(const JobFile& job, Work& work) {
  try {
    ServeTasks(Variable("FULMAR_YARN_COORDINATOR"), job.secret, Variable("CONTAINER_ID"),
               std::bind_front(&Work::Perform, &work));
  } catch (const std::exception& error) {
    Log(LogLevel::kError, "{}", error.what());
    std::_Exit(EXIT_FAILURE);
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

void RunCoordinator(const WorkMaker& make_work) {
  const JobFile job = EnterJob();
  const StagingFolder staging(job.staging, {job.settings.properties});
  MasterLink master;
  WorkerPool workers(Variable("NM_HOST"), job.secret, [&](unsigned count, const std::string& address) {
    Log(LogLevel::kInfo, "asking for {} workers, to call {}", count, address);
    master.RequestWorkers(count, job.settings.container.megabytes, job.settings.container.cores, address);
  });
  master.Listen(std::bind_front(&WorkerPool::Ended, &workers));

  const Answer answer = Answer::Of([&] {
    const auto coordinate = [&] { return EncodeFields(Coordinate(make_work, job, staging, master, workers)); };
    return DecodeFields<Ending>(staging.Remembered(kAnswerFile, coordinate)).answer.ValueOrThrow();
  });
  if (answer.Failed()) Log(LogLevel::kError, "{}", answer.text);
  master.Finish(!answer.Failed(), answer.Failed() ? answer.text : "");
  if (job.request.is_detached) staging.Discard();
}

void RunWorker(const WorkMaker& make_work) {
  const JobFile job = EnterJob();
  const StagingFolder staging(job.staging, {job.settings.properties});
  const std::unique_ptr<Work> work = make_work(job, staging);
  for (unsigned index = 1; index < job.request.tasks_at_once; ++index) {
    std::thread(ServeAndExit, std::cref(job), std::ref(*work)).detach();
  }
  ServeAndExit(job, *work);
}

}  // namespace fulmar::copy::yarn
