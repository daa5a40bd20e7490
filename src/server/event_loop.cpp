#include "server/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <span>
#include <system_error>
#include <thread>

#include "base/error.h"

namespace fulmar::server {
namespace {

constexpr size_t kEventsAtOnce = 128;
// Where threads outnumber cores, one that never sleeps would keep the others waiting until the next tick, up to 4 ms.
constexpr int kEventsBetweenYields = 48;

bool Control(int poller, int operation, int descriptor, uint32_t events, EventLoop::Watcher* watcher) {
  epoll_event event{.events = events, .data = {.ptr = watcher}};
  return epoll_ctl(poller, operation, descriptor, &event) == 0;
}

}  // namespace

EventLoop::EventLoop() : poller_(epoll_create1(EPOLL_CLOEXEC)), bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (poller_ >= 0 && bell_ >= 0 && Control(poller_, EPOLL_CTL_ADD, bell_, EPOLLIN | EPOLLET, nullptr)) return;
  const std::string reason = std::generic_category().message(errno);
  close(bell_);
  close(poller_);
  throw Error(sqlstate::kIoError, "can't wait for sockets: {}", reason);
}

EventLoop::~EventLoop() {
  close(bell_);
  close(poller_);
}

bool EventLoop::Add(int socket, Watcher& watcher) const {
  return Control(poller_, EPOLL_CTL_ADD, socket, EPOLLIN, &watcher);
}

void EventLoop::Change(int socket, Watcher& watcher, bool for_reading, bool for_writing) const {
  Control(poller_, EPOLL_CTL_MOD, socket, (for_reading ? EPOLLIN : 0U) | (for_writing ? EPOLLOUT : 0U), &watcher);
}

void EventLoop::Post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() > 1) return;
  lock.unlock();
  eventfd_write(bell_, 1);
}

void EventLoop::Run() {
  std::array<epoll_event, kEventsAtOnce> events{};
  int handled = 0;
  while (!is_stopped_) {
    const int count = epoll_wait(poller_, events.data(), events.size(), -1);
    bool has_tasks = false;
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      if (auto* watcher = static_cast<Watcher*>(event.data.ptr)) {
        const bool is_broken = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
        watcher->OnReady(is_broken || (event.events & EPOLLIN) != 0, is_broken || (event.events & EPOLLOUT) != 0);
      } else {
        has_tasks = true;
      }
    }
    if (has_tasks) RunTasks();
    handled += std::max(count, 0);
    if (handled < kEventsBetweenYields) continue;
    handled = 0;
    std::this_thread::yield();
  }
}

void EventLoop::RunTasks() {
  {
    const std::scoped_lock lock(mutex_);
    running_.swap(tasks_);
  }
  for (const std::function<void()>& task : running_) task();
  running_.clear();
}

}  // namespace fulmar::server
