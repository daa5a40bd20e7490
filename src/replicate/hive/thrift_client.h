#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "replicate/hive/value.h"

namespace fulmar::replicate::hive {

// Calls to a metastore in Thrift's binary protocol, over connections that it opens as needed and keeps. Thread-safe.
class ThriftClient {
 public:
  // `address` is "HOST:PORT". Sends no request.
  ThriftClient(std::string address, std::stop_token stop);
  ~ThriftClient();

  // The result's struct: field 0 is what the method returned, and any other an exception that it declares. Throws
  // sqlstate::kConnectionFailure, kCancelled, kUnsupported for a method that the server lacks, or kWrongState if the
  // server gave up the call. A call whose kept connection turns out broken is sent again, so it may be done twice.
  Value Call(const std::string& method, const Value& arguments);

  const std::string& Address() const { return address_; }

 private:
  class Connection;

  std::unique_ptr<Connection> TakeIdle();
  Value CallOn(std::unique_ptr<Connection> connection, const std::string& method, const Value& arguments);

  const std::string address_;
  const std::stop_token stop_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace fulmar::replicate::hive
