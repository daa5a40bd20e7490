#include "store/hdfs/native/lease.h"

#include "base/log.h"
#include "base/pause.h"

namespace fulmar::store {

Lease::Hold::Hold(Lease& lease) : lease_(lease) {
  std::call_once(lease.start_,
                 [&] { lease.thread_ = std::jthread([&lease](const std::stop_token& stop) { lease.Renew(stop); }); });
  ++lease.holds_;
}

void Lease::Renew(const std::stop_token& stop) {
  while (Pause(interval_, stop)) {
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
