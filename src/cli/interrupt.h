#pragma once

#include <csignal>
#include <functional>

namespace fulmar::cli {

// While it lives, SIGINT and SIGTERM call `action` instead of ending the process. The action runs in a signal handler.
// Only one exists at a time.
class InterruptHandler {
 public:
  explicit InterruptHandler(std::function<void()> action);
  ~InterruptHandler();

  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;

  // Whether a SIGTERM has come, which unlike Ctrl-C always asks the program to end.
  static bool WasTerminated();

 private:
  std::function<void()> action_;
  struct sigaction previous_interrupt_{};
  struct sigaction previous_terminate_{};
};

}  // namespace fulmar::cli
