#include "copy/yarn/application.h"

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "base/struct_codec.h"
#include "copy/yarn/answer.h"
#include "copy/yarn/channel.h"
#include "copy/yarn/runtime.h"
#include "store/retrier.h"

namespace fulmar::copy::yarn {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr std::string_view kJobsFolder = "jobs";
constexpr std::chrono::hours kAgeOfLeftovers{24};
// About as long as Hadoop's own client waits for a ResourceManager to come back.
constexpr store::RetryPolicy kWhileFollowing{.attempts = 100};

// A small heap and the quick compiler, since the master only relays.
constexpr std::string_view kMasterCommand =
    "exec {{JAVA_HOME}}/bin/java -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData fulmar.Master "
    "><LOG_DIR>/stdout 2><LOG_DIR>/stderr";

ResourceManager Connect(const Settings& settings, const std::stop_token& stop = {}, store::RetryPolicy policy = {}) {
  return {settings.resource_managers, settings.has_kerberos ? "" : settings.user,
          std::make_shared<store::Retrier>(policy, stop)};
}

// Asks often at first and seldom later, so that waiting adds a few percent to a job's time at most.
template <typename Condition>
ApplicationReport AwaitReport(ResourceManager& manager, const std::string& id, Condition is_awaited) {
  for (const Clock::time_point start = Clock::now();;) {
    ApplicationReport report = manager.Report(id);
    if (std::invoke(is_awaited, report)) return report;
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>((Clock::now() - start) / 30, milliseconds(20), milliseconds(1000)));
  }
}

// The folders of jobs whose submitters were killed.
void RemoveLeftovers(const StagingFolder& jobs, ResourceManager& manager) {
  const std::chrono::nanoseconds limit = (std::chrono::system_clock::now() - kAgeOfLeftovers).time_since_epoch();
  for (const store::FileStatus& folder : jobs.List()) {
    if (folder.attributes.modified_ns.value_or(INT64_MAX) > limit.count()) continue;
    const auto reports = manager.Applications("applicationTags=" + store::EscapeUrlPart(folder.name));
    if (std::ranges::all_of(reports, &ApplicationReport::HasEnded)) jobs.Child(folder.name).Discard();
  }
}

// Most schedulers admit applications without end, so a line of them that have not started also means a full queue.
void RequireShortLine(const Settings& settings, ResourceManager& manager) {
  const auto is_in_queue = [&](const ApplicationReport& report) {
    return report.queue == settings.queue || report.queue.ends_with("." + settings.queue);
  };
  const auto waiting = std::ranges::count_if(manager.Applications("states=ACCEPTED"), is_in_queue);
  if (waiting < settings.most_waiting) return;
  throw Error(sqlstate::kTooBusy, "the queue {} is full: {} of its applications have yet to start", settings.queue,
              waiting);
}

std::string ForMaster(const StagedFile& file) {
  return fmt::format("{} {} {}", file.size, file.modified_ms, JavaUri(file.url));
}

}  // namespace

Application::Application(const Settings& settings, Request request, CircuitBreaker& breaker,
                         const std::stop_token& stop)
    : settings_(settings),
      is_watched_(request.is_watched),
      is_detached_(request.is_detached),
      root_(settings.staging, {settings.properties}),
      staging_(root_.Child(kJobsFolder).Child(RandomName())) {
  const Clock::time_point start = Clock::now();
  staging_.Create();
  try {
    ResourceManager manager = Connect(settings_, stop);
    RemoveLeftovers(root_.Child(kJobsFolder), manager);
    const Launch launch = Stage(std::move(request));
    breaker.Run([&] { TryToSubmit(launch, manager); }, settings_.patience, stop);
  } catch (...) {
    Abandon();
    throw;
  }
  submission_time_ = Clock::now() - start;
  Log(LogLevel::kInfo, "submitted {} to the queue {}", id_, settings_.queue);
}

Application::~Application() {
  if (!is_detached_) Abandon();
}

std::string Application::Wait(const std::function<void(std::string_view)>& show, const std::stop_token& stop) {
  ResourceManager manager = Connect(settings_, stop, kWhileFollowing);
  const ApplicationReport last = AwaitReport(manager, id_, [&](const ApplicationReport& report) {
    if (report.HasEnded()) return true;
    if (stop.stop_requested()) throw Error(sqlstate::kCancelled, "interrupted");
    if (is_watched_) ShowProgress(show);
    return false;
  });
  may_be_running_ = false;
  if (const std::optional<std::string> recorded = staging_.Read(kAnswerFile)) {
    auto ending = DecodeFields<Ending>(*recorded);
    if (!ending.last_progress.empty()) show(ending.last_progress);
    return std::move(ending.answer).ValueOrThrow();
  }
  throw Error(sqlstate::kIoError, "{} {}: {}", id_, last.state == "KILLED" ? "was killed" : "failed", last.diagnostics);
}

void Application::ShowProgress(const std::function<void(std::string_view)>& show) const {
  try {
    if (const std::optional<std::string> details = staging_.Read(kProgressFile)) show(*details);
  } catch (const Error& error) {
    // The master may have replaced the file meanwhile.
    Log(LogLevel::kDebug, "{}", error.what());
  }
}

Launch Application::Stage(Request request) const {
  Launch launch{.name = settings_.name.empty() ? "fulmar " + request.kind : settings_.name,
                .queue = settings_.queue,
                .tag = std::string(store::NameOf(staging_.Url().path)),
                .attempts = settings_.attempts,
                .size = settings_.container,
                .command = std::string(kMasterCommand),
                .token = FetchStagingToken(settings_)};
  request.stores.push_back(staging_.Url());
  Credentials credentials = GatherCredentials(request.stores, settings_);
  staging_.Write(
      kJobFile,
      {EncodeFields(JobFile{std::move(request), settings_, staging_.Url(), RandomName(), std::move(credentials)})});

  const StagedFile job = staging_.Locate(kJobFile);
  const StagedFile runtime = StageRuntime(root_.Child("cache"));
  launch.resources = {{"runtime", {runtime, "ARCHIVE", "PRIVATE"}}, {"job", {job, "FILE", "APPLICATION"}}};
  launch.environment = {{"CLASSPATH", "runtime/master.jar:" + settings_.class_path},
                        {"FULMAR_YARN_RUNTIME", ForMaster(runtime)},
                        {"FULMAR_YARN_JOB", ForMaster(job)}};
  return launch;
}

void Application::TryToSubmit(const Launch& launch, ResourceManager& manager) {
  RequireShortLine(settings_, manager);
  id_ = manager.NewApplicationId();
  may_be_running_ = true;
  manager.Submit(id_, launch);
  const ApplicationReport report = AwaitReport(manager, id_, &ApplicationReport::IsAdmitted);
  if (report.state != "FAILED") return;
  may_be_running_ = false;
  // The capacity scheduler's words for its limits on a queue, on a user and on the cluster.
  if (report.diagnostics.find("cannot accept submission") != std::string::npos) {
    throw Error(sqlstate::kTooBusy, "the queue {} is full: {}", settings_.queue, report.diagnostics);
  }
  throw Error(sqlstate::kBadParameter, "YARN refused the job: {}", report.diagnostics);
}

void Application::Abandon() noexcept {
  try {
    if (may_be_running_) {
      ResourceManager manager = Connect(settings_);
      manager.Kill(id_);
      AwaitReport(manager, id_, &ApplicationReport::HasEnded);
      Log(LogLevel::kInfo, "killed {}", id_);
    }
  } catch (const Error& error) {
    // YARN doesn't know an application that never reached it.
    if (error.State() != sqlstate::kUndefinedObject) {
      return Log(LogLevel::kWarning, "{} may still be running: {}", id_, error.what());
    }
  }
  staging_.Discard();
}

}  // namespace fulmar::copy::yarn
