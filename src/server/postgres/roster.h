#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/postgres/backend.h"
#include "server/postgres/startup.h"
#include "server/server.h"

namespace fulmar::server::postgres {

// The sessions of one server, by the keys that cancel requests give. Thread-safe.
class Roster {
 public:
  Roster(size_t limit, ConnectionCounts& counts) : limit_(limit), counts_(counts) {}

  // Throws if the server is full. The backend lives until it is removed.
  BackendKey Add(Backend& backend, size_t secret_bytes);
  void Remove(uint32_t id);

  // These two do nothing if there is no such session.
  void Cancel(const BackendKey& key);
  void Terminate(uint32_t id);

 private:
  struct Entry {
    Backend* backend;
    std::string secret;
  };

  size_t limit_;
  ConnectionCounts& counts_;
  std::mutex mutex_;
  std::map<uint32_t, Entry> entries_;
  uint32_t last_id_ = 0;
};

}  // namespace fulmar::server::postgres
