#include "base/gate.h"

#include <chrono>

namespace fulmar {

Gate::Ticket::Ticket(Gate& gate) : gate_(gate) { sem_init(&wakes_, 0, 0); }

Gate::Ticket::~Ticket() {
  Leave();
  sem_destroy(&wakes_);
}

Gate::Outcome Gate::Ticket::Enter(Line line, const std::function<bool()>& gives_up) {
  if (is_inside_) return Outcome::kEntered;
  std::unique_lock lock(gate_.mutex_);
  Counts& counts = gate_.counts_;
  if (counts.inside < gate_.places_) {
    ++counts.inside;
    is_inside_ = true;
    return Outcome::kEntered;
  }
  if (line == Line::kNew && counts.waiting >= gate_.line_length_) {
    ++counts.refusals;
    return Outcome::kRefused;
  }
  ++counts.waits;
  ++counts.waiting;
  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = Wait(line == Line::kNew ? gate_.new_ : gate_.returning_, lock, gives_up);
  counts.wait_microseconds += (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
  return outcome;
}

Gate::Outcome Gate::Ticket::Wait(std::deque<Ticket*>& line, std::unique_lock<std::mutex>& lock,
                                 const std::function<bool()>& gives_up) {
  line.push_back(this);
  while (!is_inside_) {
    if (gives_up()) {
      std::erase(line, this);
      --gate_.counts_.waiting;
      return Outcome::kGaveUp;
    }
    lock.unlock();
    sem_wait(&wakes_);
    lock.lock();
  }
  return Outcome::kEntered;
}

// The place passes straight to the first in line, so that no newcomer can take it.
void Gate::Ticket::Leave() {
  if (!is_inside_) return;
  const std::scoped_lock lock(gate_.mutex_);
  is_inside_ = false;
  std::deque<Ticket*>& line = gate_.returning_.empty() ? gate_.new_ : gate_.returning_;
  if (line.empty()) {
    --gate_.counts_.inside;
    return;
  }
  --gate_.counts_.waiting;
  line.front()->is_inside_ = true;
  line.front()->Wake();
  line.pop_front();
}

void Gate::Ticket::Wake() { sem_post(&wakes_); }

Gate::Counts Gate::Count() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

}  // namespace fulmar
