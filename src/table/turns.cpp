#include "table/turns.h"

#include <chrono>

#include "base/error.h"

namespace fulmar::table {
namespace {

constexpr std::chrono::milliseconds kBetweenPaces{20};

}  // namespace

// Made with the mutex held, and destroyed without it.
class Turns::Turn {
 public:
  explicit Turn(Turns& turns) : turns_(turns) { turns_.is_taken_ = true; }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(turns_.mutex_);
    turns_.is_taken_ = false;
    turns_.turn_ended_.notify_all();
  }

 private:
  Turns& turns_;
};

void Turns::Request(const Pace& pace, const std::function<void()>& work) {
  std::unique_lock lock(mutex_);
  while (is_taken_) {
    pace();
    ++waiting_;
    turn_ended_.wait_for(lock, kBetweenPaces);
    --waiting_;
  }
  const Turn turn(*this);
  lock.unlock();
  work();
}

void Turns::Offer(const Pace& pace, const std::function<void(const Pace&)>& work) {
  std::unique_lock lock(mutex_);
  if (is_taken_ || waiting_ > 0) throw Error(sqlstate::kConflict, "a request has the turn");
  const Turn turn(*this);
  lock.unlock();
  work([&] {
    if (!IsRequested()) pace();
  });
}

bool Turns::IsRequested() const {
  const std::scoped_lock lock(mutex_);
  return waiting_ > 0;
}

}  // namespace fulmar::table
