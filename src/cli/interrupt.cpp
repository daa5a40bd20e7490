#include "cli/interrupt.h"

#include <atomic>
#include <cerrno>
#include <utility>

namespace fulmar::cli {
namespace {

std::atomic<const std::function<void()>*> current_action;
std::atomic<bool> was_terminated;

void HandleSignal(int signal) {
  if (signal == SIGTERM) was_terminated = true;
  const int saved_errno = errno;
  if (const auto* action = current_action.load()) (*action)();
  errno = saved_errno;
}

}  // namespace

InterruptHandler::InterruptHandler(std::function<void()> action) : action_(std::move(action)) {
  current_action = &action_;
  // Without SA_RESTART, so that a read from a terminal or a pipe gives up.
  struct sigaction handler{};
  handler.sa_handler = HandleSignal;
  sigaction(SIGINT, &handler, &previous_interrupt_);
  sigaction(SIGTERM, &handler, &previous_terminate_);
}

bool InterruptHandler::WasTerminated() { return was_terminated; }

InterruptHandler::~InterruptHandler() {
  sigaction(SIGINT, &previous_interrupt_, nullptr);
  sigaction(SIGTERM, &previous_terminate_, nullptr);
  current_action = nullptr;
}

}  // namespace fulmar::cli
