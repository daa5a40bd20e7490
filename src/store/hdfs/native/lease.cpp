#include "store/hdfs/native/lease.h"

#include <condition_variable>

#include "base/log.h"

namespace fulmar::store {

Lease::Hold::Hold(Lease& lease) : lease_(lease) {
  std::call_once(lease.start_,
                 [&] { lease.thread_ = std::jthread([&lease](const std::stop_token& stop) { lease.Renew(stop); }); });
  ++lease.holds_;
}

void Lease::Renew(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, interval_, [&] { return stop.stop_requested(); })) {
    if (holds_ == 0) continue;
    try {
      rpc_.CallOnce({"renewLease", "/", ProtoWriter().Bytes(1, client_name_)});
    } catch (const Error& error) {
      // A lease outlasts many such failures, and a writer that has lost one is told.
      Log(LogLevel::kDebug, "{}", error.what());
    }
  }
}

}  // namespace fulmar::store
