#include "server/postgres/roster.h"

#include <random>

#include "server/postgres/wire.h"

namespace fulmar::server::postgres {

BackendKey Roster::Add(Backend& backend, size_t secret_bytes) {
  std::random_device random;
  BackendKey key;
  while (key.secret.size() < secret_bytes) Append<uint32_t>(random(), key.secret);

  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= limit_) {
    ++counts_.refused;
    throw Error(sqlstate::kTooManyConnections, "too many clients already: the limit is {}", limit_);
  }
  do {
    key.id = last_id_ = last_id_ % INT32_MAX + 1;
  } while (!entries_.try_emplace(key.id, Entry{&backend, key.secret}).second);
  ++counts_.opened;
  counts_.open = entries_.size();
  return key;
}

void Roster::Remove(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(id);
  counts_.open = entries_.size();
}

void Roster::Cancel(const BackendKey& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key.id);
  if (found != entries_.end() && found->second.secret == key.secret) found->second.backend->Cancel();
}

void Roster::Terminate(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end()) found->second.backend->Terminate();
}

}  // namespace fulmar::server::postgres
