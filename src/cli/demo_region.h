#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "cli/client.h"
#include "cli/server_url.h"

namespace fulmar::cli {

// A `fulmar serve` of this binary on free loopback ports. It is killed when this is destroyed, or when the thread that
// made it ends.
class DemoRegion {
 public:
  // Returns once it takes queries.
  explicit DemoRegion(const std::filesystem::path& data);
  DemoRegion(const DemoRegion&) = delete;
  DemoRegion& operator=(const DemoRegion&) = delete;
  ~DemoRegion();

  const ServerUrl& Url() const { return url_; }
  const std::string& PostgresUrl() const { return postgres_url_; }
  std::unique_ptr<Client> Connect() const { return ConnectToServer(postgres_url_ + "?sslmode=disable"); }

  // With SIGKILL. Safe in a signal handler.
  void Kill() const;

 private:
  pid_t process_ = 0;
  ServerUrl url_;
  std::string postgres_url_;
  std::jthread log_reader_;
};

}  // namespace fulmar::cli
