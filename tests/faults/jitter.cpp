// A library that `./dev jitter` preloads into the binary. Threads pause at random as they take locks, so a test that
// passes only in the usual order of threads soon fails.

#include <dlfcn.h>
#include <pthread.h>

#include <chrono>
#include <random>
#include <thread>

namespace {

constexpr unsigned kLocksPerPause = 128;
constexpr unsigned kLongestPauseMicroseconds = 150;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's.
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const real = reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  thread_local std::minstd_rand random(std::chrono::steady_clock::now().time_since_epoch().count());
  if (random() % kLocksPerPause == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % kLongestPauseMicroseconds));
  }
  return real(mutex);
}
