#include "copy/yarn/worker_pool.h"

#include "base/log.h"
#include "base/struct_codec.h"
#include "copy/yarn/answer.h"

// A worker first sends its container's name. Then, for each task that it is sent, it sends any number of Reports of
// bytes, each answered with the meter's Answer, and a last Report with the task's Answer.
namespace fulmar::copy::yarn {
namespace {

// A peer that connects and says nothing holds up one of them.
constexpr unsigned kGreeters = 4;
constexpr unsigned kMostEndingsForEachWorker = 4;

struct Report {
  uint64_t bytes = 0;
  std::optional<Answer> answer;
};

Answer Converse(const Channel& channel, std::string_view task, const Meter& meter) {
  channel.Send(task);
  while (true) {
    auto report = DecodeFields<Report>(channel.Receive());
    if (report.answer) return std::move(*report.answer);
    channel.Send(EncodeFields(Answer::Of([&] {
      meter(report.bytes);
      return std::string();
    })));
  }
}

}  // namespace

WorkerPool::WorkerPool(const std::string& host, const std::string& secret, Hire hire)
    : listener_(host, secret), hire_(std::move(hire)) {
  for (unsigned index = 0; index < kGreeters; ++index) greeters_.emplace_back([this] { AcceptWorkers(); });
}

WorkerPool::~WorkerPool() { listener_.Shut(); }

void WorkerPool::Grow(unsigned workers) {
  const std::scoped_lock lock(mutex_);
  if (workers > size_) hire_(workers - std::exchange(size_, workers), listener_.Address());
}

std::string WorkerPool::Call(std::string_view task, const Meter& meter) {
  for (unsigned losses = 1;; ++losses) {
    Slot slot = TakeSlot();
    Answer answer;
    try {
      answer = Converse(*slot.channel, task, meter);
    } catch (const Error& error) {
      if (error.State() != sqlstate::kConnectionFailure) throw;
      Log(LogLevel::kWarning, "lost a task in {}: {}", slot.container, error.what());
      const std::scoped_lock lock(mutex_);
      Lose(slot.container);
      if (losses < kMostLossesOfTask) continue;
      throw Error(sqlstate::kIoError, "{} workers were lost while they did this; the last was {}", losses,
                  slot.container);
    }
    const std::scoped_lock lock(mutex_);
    endings_since_result_ = 0;
    Offer(std::move(slot));
    return std::move(answer).ValueOrThrow();
  }
}

void WorkerPool::Ended(const std::string& container, const std::string& reason) {
  Log(LogLevel::kWarning, "{} ended with {}", container, reason);
  const std::scoped_lock lock(mutex_);
  Lose(container);
  if (++endings_since_result_ <= kMostEndingsForEachWorker * size_) return hire_(1, listener_.Address());
  failure_ = fmt::format("{} workers in a row were lost; the last, {}, ended with {}", endings_since_result_, container,
                         reason);
  changed_.notify_all();
}

void WorkerPool::AcceptWorkers() {
  try {
    while (std::shared_ptr<Channel> channel = listener_.Accept()) {
      Answer name = Answer::Of([&] { return channel->Receive(); });
      if (name.Failed()) continue;
      const std::scoped_lock lock(mutex_);
      Worker& worker = workers_[name.text];
      if (!worker.is_lost) worker.channels.push_back(channel);
      Offer({std::move(name.text), std::move(channel)});
    }
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = error.what();
    changed_.notify_all();
  }
}

WorkerPool::Slot WorkerPool::TakeSlot() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !idle_.empty() || failure_; });
  if (failure_) throw Error(sqlstate::kIoError, "{}", *failure_);
  Slot slot = std::move(idle_.front());
  idle_.pop_front();
  return slot;
}

void WorkerPool::Offer(Slot slot) {
  if (workers_[slot.container].is_lost) return;
  idle_.push_back(std::move(slot));
  changed_.notify_one();
}

// A worker that is still alive exits when it is hung up on, and YARN then reports that it has ended.
void WorkerPool::Lose(const std::string& container) {
  for (const auto& channel : std::exchange(workers_[container], {.is_lost = true}).channels) channel->Shut();
  std::erase_if(idle_, [&](const Slot& slot) { return slot.container == container; });
}

void ServeTasks(const std::string& address, std::string_view secret, const std::string& container,
                const Performer& perform) {
  const std::unique_ptr<Channel> channel = Channel::Connect(address, secret);
  channel->Send(container);
  const Meter meter = [&](uint64_t bytes) {
    std::string answer;
    try {
      channel->Send(EncodeFields(Report{.bytes = bytes}));
      answer = channel->Receive();
    } catch (const Error&) {
      // Passed on as it is, this would look like a store's passing fault, and be retried.
      throw Error(sqlstate::kCancelled, "the coordinator has gone");
    }
    DecodeFields<Answer>(answer).ValueOrThrow();
  };
  try {
    while (true) {
      const std::string task = channel->Receive();
      channel->Send(EncodeFields(Report{.answer = Answer::Of([&] { return perform(task, meter); })}));
    }
  } catch (const Error& error) {
    if (error.State() != sqlstate::kConnectionFailure) throw;
  }
}

}  // namespace fulmar::copy::yarn
