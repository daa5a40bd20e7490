#include "cluster/scheduler.h"

#include <condition_variable>

#include "base/log.h"

namespace fulmar::cluster {
namespace {

using namespace std::chrono_literals;

constexpr size_t kTimesKept = 64;
constexpr size_t kLeastTimes = 8;
constexpr size_t kMostKinds = 4096;
// Less than this is the scheduling of threads, and not a slow server.
constexpr auto kLeastLateness = 3ms;
constexpr auto kLeastLatenessUnseen = 20ms;
constexpr auto kCancelInterval = 10ms;

constexpr double kWeightOfLatest = 0.1;
// About nine in a row.
constexpr double kTooSlow = 0.6;
constexpr auto kDemotionForSlowness = 30s;
constexpr auto kDemotionForSilence = 1s;

bool MayBeMendedElsewhere(std::string_view state) {
  return state == kUnreachable || state == kRefused || state == kUnavailable || state == sqlstate::kShuttingDown;
}

}  // namespace

// One round. Only the thread that runs it uses it, and replies reach it through the mailbox.
class Scheduler::Running {
 public:
  Running(Scheduler& scheduler, const Round& round, std::vector<Job> jobs)
      : scheduler_(scheduler), round_(round), slow_after_(scheduler.SlowAfter(round.kind)) {
    for (Job& job : jobs) jobs_.push_back({std::move(job)});
    outcome_.answers.resize(jobs_.size());
  }

  ~Running() {
    for (size_t way = 0; way < ways_.size(); ++way) Abandon(way);
  }

  RoundOutcome Run() && {
    for (size_t job = 0; job < jobs_.size(); ++job) Start(job, {jobs_[job].job.first}, /*is_backup=*/false);
    while (times_.size() < jobs_.size()) {
      round_.check_cancelled();
      const std::optional<Clock::time_point> slow_at = SlowAt();
      if (slow_at && Clock::now() >= *slow_at) SendBackups();
      for (Arrival& arrival :
           Wait(std::min(Clock::now() + kCancelInterval, SlowAt().value_or(Clock::time_point::max())))) {
        Take(std::move(arrival));
      }
    }
    return std::move(outcome_);
  }

 private:
  struct State {
    Job job;
    std::set<Term> failed;
    bool is_done = false;
  };
  // One way of doing a job.
  struct Way {
    size_t job = 0;
    bool is_backup = false;
    std::vector<Answer> answers;
    size_t missing = 0;
    Clock::time_point start = Clock::now();
    bool is_over = false;
  };
  struct Arrival {
    size_t way = 0;
    size_t request = 0;
    std::string body;
    std::exception_ptr failure;
  };
  struct Mailbox {
    std::mutex mutex;
    std::condition_variable has_mail;
    std::vector<Arrival> arrivals;
  };

  void Start(size_t job, std::vector<Request> requests, bool is_backup) {
    const size_t way = ways_.size();
    ways_.push_back({.job = job, .is_backup = is_backup, .missing = requests.size()});
    for (size_t index = 0; index < requests.size(); ++index) {
      Request& request = requests[index];
      outcome_.request_bytes += request.body.size();
      ways_[way].answers.push_back({{request.server, {}, request.id}});
      scheduler_.peers_.Ask(request.server, round_.lane, round_.call, std::move(request.body),
                            [mailbox = mailbox_, way, index](std::string body, std::exception_ptr failure) {
                              const std::scoped_lock lock(mailbox->mutex);
                              mailbox->arrivals.push_back({way, index, std::move(body), std::move(failure)});
                              mailbox->has_mail.notify_one();
                            });
    }
  }

  std::vector<Arrival> Wait(Clock::time_point until) {
    std::unique_lock lock(mailbox_->mutex);
    mailbox_->has_mail.wait_until(lock, until, [&] { return !mailbox_->arrivals.empty(); });
    return std::exchange(mailbox_->arrivals, {});
  }

  // With no history, the jobs that are done show what to expect of the others.
  std::optional<Clock::time_point> SlowAt() const {
    if (!round_.sends_backups || has_sent_backups_) return std::nullopt;
    if (slow_after_) return start_ + *slow_after_;
    if (times_.empty() || 2 * times_.size() < jobs_.size()) return std::nullopt;
    return start_ + 3 * std::ranges::max(times_) + kLeastLatenessUnseen;
  }

  void SendBackups() {
    has_sent_backups_ = true;
    // If all are slow, the cause is the work or the load, and backups would only add to it.
    if (jobs_.size() > 1 && times_.empty()) return Postpone();
    for (size_t job = 0; job < jobs_.size(); ++job) {
      const State& state = jobs_[job];
      if (state.is_done || !state.failed.empty()) continue;
      std::vector<Request> requests = state.job.instead({state.job.first.server.term}, /*is_backup=*/true);
      if (requests.empty()) continue;
      ++outcome_.backups;
      ++scheduler_.counts_.backups;
      Start(job, std::move(requests), /*is_backup=*/true);
    }
  }

  void Postpone() {
    has_sent_backups_ = false;
    slow_after_.reset();
  }

  void Take(Arrival arrival) {
    Way& way = ways_[arrival.way];
    if (way.is_over) return;
    Answer& answer = way.answers[arrival.request];
    if (arrival.failure) return Retry(arrival.way, answer.request.server.term, arrival.failure);
    // A round without backups waits for slow servers, whose times would make them seem usual.
    if (round_.sends_backups) scheduler_.NoteAnswer(round_.kind, answer.request.server.term, Clock::now() - way.start);
    answer.body = std::move(arrival.body);
    if (--way.missing > 0) return;
    way.is_over = jobs_[way.job].is_done = true;
    times_.push_back(Clock::now() - start_);
    if (way.is_backup) {
      ++scheduler_.counts_.backups_won;
      scheduler_.NoteOvertaken(jobs_[way.job].job.first.server);
    }
    outcome_.answers[way.job] = std::move(way.answers);
    for (size_t other = 0; other < ways_.size(); ++other) {
      if (ways_[other].job == way.job) Abandon(other);
    }
  }

  void Retry(size_t way, Term server, const std::exception_ptr& failure) {
    const std::string state = StateOf(failure);
    if (!MayBeMendedElsewhere(state)) std::rethrow_exception(failure);
    if (state == kUnreachable) scheduler_.NoteUnreachable(server);
    const size_t job = ways_[way].job;
    jobs_[job].failed.insert(server);
    Abandon(way);
    if (std::ranges::any_of(ways_, [&](const Way& other) { return other.job == job && !other.is_over; })) return;
    std::vector<Request> requests = jobs_[job].job.instead(jobs_[job].failed, /*is_backup=*/false);
    if (requests.empty()) std::rethrow_exception(failure);
    ++outcome_.retries;
    ++scheduler_.counts_.retries;
    Start(job, std::move(requests), /*is_backup=*/false);
  }

  void Abandon(size_t way) {
    if (std::exchange(ways_[way].is_over, true)) return;
    for (const Answer& answer : ways_[way].answers) round_.abandon(answer.request);
  }

  Scheduler& scheduler_;
  const Round& round_;
  const Clock::time_point start_ = Clock::now();
  std::optional<Clock::duration> slow_after_;
  bool has_sent_backups_ = false;
  std::vector<State> jobs_;
  std::deque<Way> ways_;
  // Of the jobs that are done.
  std::vector<Clock::duration> times_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  RoundOutcome outcome_;
};

RoundOutcome Scheduler::Run(const Round& round, std::vector<Job> jobs) {
  counts_.jobs += jobs.size();
  return Running(*this, round, std::move(jobs)).Run();
}

std::vector<Member> Scheduler::DataServers() const {
  const auto view = membership_.LastView();
  std::vector<Member> servers = view->data_servers;
  std::erase_if(servers, [&](const Member& server) { return IsDemoted(server.term); });
  return servers.empty() ? view->data_servers : servers;
}

bool Scheduler::IsDemoted(Term server) const {
  const std::scoped_lock lock(mutex_);
  const auto found = standings_.find(server);
  return found != standings_.end() && Clock::now() < found->second.demoted_until;
}

void Scheduler::NoteUnreachable(Term server) {
  const auto view = membership_.LastView();
  const std::scoped_lock lock(mutex_);
  std::erase_if(standings_, [&](const auto& entry) { return view->HasLeft(entry.first); });
  Clock::time_point& until = standings_[server].demoted_until;
  until = std::max(until, Clock::now() + kDemotionForSilence);
}

// The median guards against a history in which a slow server's own times have set the upper quantile.
std::optional<Clock::duration> Scheduler::SlowAfter(uint64_t kind) const {
  const std::scoped_lock lock(mutex_);
  const auto found = times_.find(kind);
  if (found == times_.end() || found->second.size() < kLeastTimes) return std::nullopt;
  std::vector times(found->second.begin(), found->second.end());
  std::ranges::sort(times);
  return std::min(times[times.size() * 9 / 10] * 3 / 2, times[times.size() / 2] * 4) + kLeastLateness;
}

void Scheduler::NoteAnswer(uint64_t kind, Term server, Clock::duration time) {
  const std::scoped_lock lock(mutex_);
  if (times_.size() == kMostKinds && !times_.contains(kind)) times_.erase(times_.begin());
  std::deque<Clock::duration>& times = times_[kind];
  times.push_back(time);
  if (times.size() > kTimesKept) times.pop_front();
  if (const auto found = standings_.find(server); found != standings_.end())
    found->second.slowness *= 1 - kWeightOfLatest;
}

void Scheduler::NoteOvertaken(const Member& server) {
  const std::scoped_lock lock(mutex_);
  Standing& standing = standings_[server.term];
  standing.slowness += (1 - standing.slowness) * kWeightOfLatest;
  if (standing.slowness < kTooSlow) return;
  // When it comes back, a few slow answers are enough.
  standing = {kTooSlow - kWeightOfLatest, Clock::now() + kDemotionForSlowness};
  ++counts_.demotions;
  Log(LogLevel::kWarning, "the server {} is always slow, and gets no work from this root for a while", server.name);
}

}  // namespace fulmar::cluster
