#include "cluster/postgres/pool.h"

#include "cluster/options.h"

namespace fulmar::cluster {

std::unique_ptr<PostgresConnection> PostgresPool::Connect() const {
  return std::make_unique<PostgresConnection>(url_, "the catalog", name_);
}

// The sessions that waited may have been ended meanwhile, which only using one shows.
PostgresRows PostgresPool::Run(const char* sql, const std::vector<PostgresValue>& values) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      return RunOnce(sql, values);
    } catch (const Error& error) {
      if (error.State() != kUnreachable) throw;
      if (is_last_try) throw Error(kUnavailable, "can't reach {}", error.what());
      const std::scoped_lock lock(mutex_);
      idle_.clear();
    }
  }
}

PostgresRows PostgresPool::RunOnce(const char* sql, const std::vector<PostgresValue>& values) {
  room_.acquire();
  const std::shared_ptr<void> place(nullptr, [this](void* /*nothing*/) { room_.release(); });
  std::unique_ptr<PostgresConnection> session;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    session = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!session) session = Connect();
  PostgresRows rows = session->Run(sql, values);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(session));
  return rows;
}

}  // namespace fulmar::cluster
