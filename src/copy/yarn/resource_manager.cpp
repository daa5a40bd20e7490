#include "copy/yarn/resource_manager.h"

#include <fmt/ranges.h>

#include <pugixml.hpp>
#include <sstream>

#include "store/retrier.h"

namespace fulmar::copy::yarn {
namespace {

template <typename Value>
void Add(pugi::xml_node parent, const char* name, const Value& value) {
  parent.append_child(name).text().set(fmt::to_string(value).c_str());
}

// Returns the place for its value.
pugi::xml_node AddEntry(pugi::xml_node map, const std::string& key) {
  pugi::xml_node entry = map.append_child("entry");
  Add(entry, "key", key);
  return entry.append_child("value");
}

void DescribeContainer(const Launch& launch, pugi::xml_node container) {
  const pugi::xml_node resources = container.append_child("local-resources");
  for (const auto& [name, resource] : launch.resources) {
    const pugi::xml_node value = AddEntry(resources, name);
    Add(value, "resource", JavaUri(resource.file.url));
    Add(value, "type", resource.type);
    Add(value, "visibility", resource.visibility);
    Add(value, "size", resource.file.size);
    Add(value, "timestamp", resource.file.modified_ms);
  }
  const pugi::xml_node environment = container.append_child("environment");
  for (const auto& [name, value] : launch.environment) AddEntry(environment, name).text().set(value.c_str());
  Add(container.append_child("commands"), "command", launch.command);
  if (launch.token.empty()) return;
  AddEntry(container.append_child("credentials").append_child("tokens"), "staging").text().set(launch.token.c_str());
}

std::string SubmissionText(const std::string& id, const Launch& launch) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("application-submission-context");
  Add(root, "application-id", id);
  Add(root, "application-name", launch.name);
  Add(root, "application-type", "FULMAR");
  Add(root.append_child("application-tags"), "tag", launch.tag);
  Add(root, "queue", launch.queue);
  Add(root, "max-app-attempts", launch.attempts);
  // The token may be the user's own, which other jobs need too.
  Add(root, "cancel-tokens-when-complete", false);
  const pugi::xml_node size = root.append_child("resource");
  Add(size, "memory", launch.size.megabytes);
  Add(size, "vCores", launch.size.cores);
  DescribeContainer(launch, root.append_child("am-container-spec"));
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

ApplicationReport ReportOf(pugi::xml_node application) {
  return {application.child_value("state"), application.child_value("queue"), application.child_value("diagnostics")};
}

std::string PathOf(const std::string& id) { return "/apps/" + store::EscapeUrlPart(id); }

SqlState StateOf(int status) {
  if (status == 401 || status == 403) return sqlstate::kPermissionDenied;
  if (status == 404) return sqlstate::kUndefinedObject;
  // A ResourceManager that stands by redirects, or says 503 while none is active.
  return status / 100 == 4 ? sqlstate::kBadParameter : store::kUnavailable;
}

}  // namespace

std::string JavaUri(const store::Url& url) {
  if (url.authority.find_first_of(" \"$\\`{}<>") != std::string::npos) {
    throw Error(sqlstate::kBadParameter, "{} is not the name of a host", url.authority);
  }
  return fmt::format("{}://{}{}", url.scheme, url.authority, store::EscapeUrlPath(url.path));
}

ResourceManager::ResourceManager(std::vector<std::string> addresses, std::string user,
                                 std::shared_ptr<store::Retrier> retrier)
    : addresses_(std::move(addresses)), user_(std::move(user)), retrier_(std::move(retrier)), http_(retrier_) {}

std::string ResourceManager::NewApplicationId() {
  return Call("POST", "/apps/new-application").document_element().child_value("application-id");
}

// Sending one id twice submits it once.
void ResourceManager::Submit(const std::string& id, const Launch& launch) {
  Call("POST", "/apps", SubmissionText(id, launch));
}

ApplicationReport ResourceManager::Report(const std::string& id) {
  return ReportOf(Call("GET", PathOf(id)).document_element());
}

std::vector<ApplicationReport> ResourceManager::Applications(const std::string& filter) {
  const pugi::xml_document answer = Call("GET", "/apps?deSelects=resourceRequests&" + filter);
  std::vector<ApplicationReport> reports;
  for (const pugi::xml_node each : answer.document_element().children("app")) reports.push_back(ReportOf(each));
  return reports;
}

void ResourceManager::Kill(const std::string& id) {
  Call("PUT", PathOf(id) + "/state", "<appstate><state>KILLED</state></appstate>");
}

pugi::xml_document ResourceManager::Call(const std::string& method, const std::string& path, const std::string& body) {
  store::HttpRequest request{
      .method = method,
      .url = "/ws/v1/cluster" + path,
      .headers = {"Accept: application/xml", "Content-Type: application/xml", "X-XSRF-Header: 1"},
      .body = body,
      .negotiate = user_.empty()};
  if (!user_.empty()) {
    request.url +=
        fmt::format("{}user.name={}", path.find('?') == std::string::npos ? '?' : '&', store::EscapeUrlPart(user_));
  }
  const std::string text = retrier_->Run([&] {
    std::vector<std::string> failures;
    for (size_t place = active_; failures.size() < addresses_.size(); place = (place + 1) % addresses_.size()) {
      try {
        std::string answer = CallOne(addresses_[place], request);
        active_ = place;
        return answer;
      } catch (const Error& error) {
        if (error.State() != store::kUnavailable) throw;
        failures.emplace_back(error.what());
      }
    }
    throw Error(store::kUnavailable, "no ResourceManager is active: {}", fmt::join(failures, "; "));
  });
  pugi::xml_document document;
  if (!text.empty() && !document.load_buffer(text.data(), text.size())) {
    throw Error(sqlstate::kProtocolViolation, "{} does not answer as a ResourceManager", addresses_[active_]);
  }
  return document;
}

std::string ResourceManager::CallOne(const std::string& address, store::HttpRequest request) {
  request.url.insert(0, address);
  const std::unique_ptr<store::HttpResponse> response = http_.Send(request);
  std::string text = response->Text();
  if (response->Status() / 100 == 2) return text;
  pugi::xml_document failure;
  const std::string reason =
      failure.load_buffer(text.data(), text.size()) ? failure.document_element().child_value("message") : text;
  throw Error(StateOf(response->Status()), "the ResourceManager at {} answered {}: {:.500}", address,
              response->Status(), reason);
}

}  // namespace fulmar::copy::yarn
