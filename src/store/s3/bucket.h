#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "store/http/http_client.h"
#include "store/retrier.h"
#include "store/s3/settings.h"

namespace fulmar::store::s3 {

// A request whose URL and signature are still to come.
struct Call : HttpRequest {
  Call(std::string verb, std::string of_key, std::map<std::string, std::string> parameters = {})
      : HttpRequest{.method = std::move(verb)}, key(std::move(of_key)), query(std::move(parameters)) {}

  std::string key;  // Empty for the bucket itself.
  std::map<std::string, std::string> query;
  // How the signature treats the body. A checksum guards it instead, which costs far less than SHA-256.
  std::string_view payload = "UNSIGNED-PAYLOAD";
};

// Sends signed requests to one bucket, and turns refusals into Errors. Thread-safe.
class Bucket {
 public:
  Bucket(Settings settings, const std::shared_ptr<Retrier>& retrier);

  const Settings& Setup() const { return settings_; }
  Retrier& Retries() const { return *retrier_; }
  std::string UrlOf(std::string_view key) const;

  // Tries once, and returns only a success. A false condition is kFileExists for If-None-Match, else kFileChanged.
  std::unique_ptr<HttpResponse> Send(const Call& call);
  // The same for an answer that is XML with the element `root`. A success that holds an error is that error.
  pugi::xml_document Ask(const Call& call, std::string_view root);
  pugi::xml_document Parse(const Call& call, HttpResponse& response, std::string_view root) const;
  // The Error that an <Error> element stands for.
  Error Refusal(const Call& call, int status, pugi::xml_node error) const;

 private:
  std::unique_ptr<HttpResponse> SendTo(const std::string& region, const Call& call);
  std::string Region();

  const Settings settings_;
  const std::shared_ptr<Retrier> retrier_;
  HttpClient client_;
  std::mutex mutex_;
  std::string region_;
};

std::string ToText(const pugi::xml_document& document);
// A key or prefix in a listing that was asked for with "encoding-type=url".
std::string ListedKey(pugi::xml_node listing, pugi::xml_node element);

}  // namespace fulmar::store::s3
