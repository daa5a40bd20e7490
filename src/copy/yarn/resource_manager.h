#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "copy/yarn/staging.h"
#include "store/http/http_client.h"

namespace pugi {
class xml_document;
}

namespace fulmar::copy::yarn {

struct ContainerSize {
  unsigned megabytes = 0;
  unsigned cores = 0;
};

struct LocalResource {
  StagedFile file;
  std::string type;
  std::string visibility;
};

// What starts an application's master. The command and the environment pass through a shell, and are not secret.
struct Launch {
  std::string name;
  std::string queue;
  std::string tag;
  unsigned attempts = 0;
  ContainerSize size;
  std::map<std::string, LocalResource> resources;
  std::map<std::string, std::string> environment;
  std::string command;
  std::string token;  // A delegation token in Hadoop's form for URLs, or empty.
};

struct ApplicationReport {
  bool IsAdmitted() const { return state != "NEW" && state != "NEW_SAVING" && state != "SUBMITTED"; }
  bool HasEnded() const { return state == "FINISHED" || state == "FAILED" || state == "KILLED"; }

  std::string state;
  std::string queue;
  std::string diagnostics;
};

// As Java's URI class reads it. No shell takes any of its characters for syntax.
std::string JavaUri(const store::Url& url);

// The REST interface of whichever of a cluster's ResourceManagers is active. Requests are retried. Thread-safe.
class ResourceManager {
 public:
  // Each address is as in "http://host:8088". `user` is empty on a cluster that has Kerberos.
  ResourceManager(std::vector<std::string> addresses, std::string user, std::shared_ptr<store::Retrier> retrier);

  std::string NewApplicationId();
  // The queue has yet to admit the application when this returns.
  void Submit(const std::string& id, const Launch& launch);
  ApplicationReport Report(const std::string& id);
  // `filter` is a query, such as "states=ACCEPTED".
  std::vector<ApplicationReport> Applications(const std::string& filter);
  // Only starts to.
  void Kill(const std::string& id);

 private:
  pugi::xml_document Call(const std::string& method, const std::string& path, const std::string& body = "");
  std::string CallOne(const std::string& address, store::HttpRequest request);

  const std::vector<std::string> addresses_;
  const std::string user_;
  const std::shared_ptr<store::Retrier> retrier_;
  store::HttpClient http_;
  std::atomic<size_t> active_ = 0;
};

}  // namespace fulmar::copy::yarn
