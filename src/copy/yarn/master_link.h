#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace fulmar::copy::yarn {

// The coordinator's talk with its parent, the Java master: lines of fields between tabs, on the standard streams.
//
//   to the master     progress FRACTION
//                     workers COUNT MEGABYTES CORES ADDRESS
//                     finish SUCCEEDED|FAILED DIAGNOSTICS
//   from the master   ended CONTAINER REASON
//                     released
//
// If the master dies, this ends the process at once: YARN is about to start another coordinator. Thread-safe.
class MasterLink {
 public:
  using EndHandler = std::function<void(const std::string& container, const std::string& reason)>;

  // Starts to listen. `on_end` is called on another thread, until Finish returns.
  void Listen(EndHandler on_end);

  void ReportProgress(double fraction);
  void RequestWorkers(unsigned count, unsigned megabytes, unsigned cores, const std::string& address);
  // Returns once the application is unregistered, so that no attempt will follow.
  void Finish(bool succeeded, std::string diagnostics);

 private:
  void Say(const std::string& line);

  std::mutex mutex_;
  std::thread listener_;
};

}  // namespace fulmar::copy::yarn
