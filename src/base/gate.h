#pragma once

#include <semaphore.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

namespace fulmar {

// Lets a limited number of threads work at one time, while a limited number of others wait in line. Thread-safe. It
// outlives its tickets.
class Gate {
 public:
  enum class Line : uint8_t {
    kNew,
    // For work that has been let in before. It goes ahead of new work, and is never refused.
    kReturning,
  };
  enum class Outcome : uint8_t { kEntered, kRefused, kGaveUp };

  struct Counts {
    uint64_t inside = 0;
    uint64_t waiting = 0;
    uint64_t waits = 0;
    uint64_t wait_microseconds = 0;
    uint64_t refusals = 0;
  };

  // One user's way through the gate. One thread at a time uses it, and any may call Wake.
  class Ticket {
   public:
    explicit Ticket(Gate& gate);
    ~Ticket();

    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // Returns at once if it is inside already. While it waits, it asks `gives_up` after each Wake.
    Outcome Enter(Line line, const std::function<bool()>& gives_up);
    // Does nothing unless it is inside.
    void Leave();
    // Safe in a signal handler.
    void Wake();

   private:
    friend class Gate;

    Outcome Wait(std::deque<Ticket*>& line, std::unique_lock<std::mutex>& lock, const std::function<bool()>& gives_up);

    Gate& gate_;
    sem_t wakes_{};
    bool is_inside_ = false;  // While it is in line, the gate's mutex guards this.
  };

  Gate(size_t places, size_t line_length) : places_(places), line_length_(line_length) {}

  size_t Places() const { return places_; }
  size_t LineLength() const { return line_length_; }
  Counts Count() const;

 private:
  const size_t places_;
  const size_t line_length_;
  mutable std::mutex mutex_;
  std::deque<Ticket*> new_;
  std::deque<Ticket*> returning_;
  Counts counts_;
};

}  // namespace fulmar
