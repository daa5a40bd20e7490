#include "store/gcs/gcs_bucket.h"

#include <fmt/chrono.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "store/http/digests.h"
#include "store/http/http_status.h"
#include "store/http/range_reader.h"
#include "store/retrier.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

using Json = nlohmann::json;

constexpr const char* kJsonType = "Content-Type: application/json";
constexpr const char* kBytesType = "application/octet-stream";
constexpr const char* kFields = "name,size,generation,crc32c,updated,metadata";
// Where rclone and gcloud keep a file's time.
constexpr const char* kExactTime = "mtime";
constexpr const char* kTimeInSeconds = "goog-reserved-file-mtime";
constexpr int64_t kSecond = 1'000'000'000;

std::string Endpoint() {
  std::string url = Variable("STORAGE_EMULATOR_HOST",
                             Variable("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", "https://storage.googleapis.com"));
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  return url.substr(0, url.find('/', url.find("://") + 3));
}

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string Condition(const GcsTarget& target) { return target.may_replace ? "" : "&ifGenerationMatch=0"; }

template <typename Number>
std::optional<Number> ParseNumber(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && *end == '\0' ? std::optional(number) : std::nullopt;
}

void StateTime(std::optional<int64_t> modified_ns, Json& resource) {
  if (!modified_ns) return;
  const std::chrono::sys_time<std::chrono::nanoseconds> time{std::chrono::nanoseconds(*modified_ns)};
  resource["metadata"][kExactTime] = fmt::format("{:%FT%TZ}", time);
  resource["metadata"][kTimeInSeconds] = std::to_string(*modified_ns / kSecond);
}

std::optional<int64_t> TimeOf(const Json& resource) {
  if (const auto stated = resource.find("metadata"); stated != resource.end() && stated->is_object()) {
    if (const auto time = ParseIsoTime(stated->value(kExactTime, ""))) return time;
    if (const auto seconds = ParseNumber<uint32_t>(stated->value(kTimeInSeconds, ""))) return *seconds * kSecond;
  }
  return ParseIsoTime(resource.value("updated", ""));
}

SqlState StateOf(int status, std::string_view message) {
  if (status < 300 || IsPassing(status)) return kUnavailable;
  if (status == 401 || status == 403) return sqlstate::kPermissionDenied;
  if (status == 404) return sqlstate::kUndefinedFile;
  if (status == 412) return kFileExists;
  return message.find("CRC32C") != std::string_view::npos ? kChecksumMismatch : sqlstate::kIoError;
}

}  // namespace

// What a call gave. A success that holds an error, or is not what was asked for, counts as a passing failure.
struct GcsBucket::Answer {
  Answer(HttpResponse& response, std::string attempt)
      : status(response.Status()), body(Json::parse(response.Text(), nullptr, false)), attempt(std::move(attempt)) {}

  [[noreturn]] void Fail() const {
    const Json::json_pointer place("/error/message");
    const bool explains = body.is_object() && body.contains(place) && body.at(place).is_string();
    const std::string message = explains ? body.at(place).get<std::string>() : "unexpected answer";
    throw Error(StateOf(status, message), "can't {}: {} (status {})", attempt, message, status);
  }

  void RequireSuccess() const {
    if (status >= 300 || body.contains("error")) Fail();
  }

  template <typename Reading>
  auto Read(Reading read) const {
    RequireSuccess();
    try {
      return read(body);
    } catch (const Json::exception&) {
      Fail();
    }
  }

  FileStatus StatusOf(const Json& resource) const {
    const std::optional<uint64_t> size = ParseNumber<uint64_t>(resource.at("size").get<std::string>());
    if (!size) Fail();
    return {.name = resource.at("name").get<std::string>(),
            .size = *size,
            .version = resource.at("generation").get<std::string>(),
            .crc32c = DecodeCrc32(resource.value("crc32c", "")),
            .attributes = {.modified_ns = TimeOf(resource)}};
  }

  FileStatus Object() const {
    return Read([&](const Json& resource) { return StatusOf(resource); });
  }

  int status;
  Json body;
  std::string attempt;
};

GcsBucket::GcsBucket(std::string name, std::shared_ptr<Retrier> retrier)
    : name_(std::move(name)), retrier_(std::move(retrier)), endpoint_(Endpoint()), http_(retrier_) {
  if (Variable("STORAGE_EMULATOR_HOST").empty()) credentials_.emplace(http_);
}

std::string GcsBucket::UrlOf(std::string_view key) const { return fmt::format("gs://{}/{}", name_, key); }

std::string GcsBucket::ObjectUrl(std::string_view key) const {
  return fmt::format("{}/storage/v1/b/{}/o/{}", endpoint_, EscapeUrlPart(name_), EscapeUrlPart(key));
}

std::unique_ptr<HttpResponse> GcsBucket::Send(HttpRequest request) {
  if (!credentials_) return http_.Send(request);
  const std::vector<std::string> own = request.headers;
  for (bool is_first = true;; is_first = false) {
    const std::vector<std::string> authority = credentials_->Headers();
    request.headers = own;
    request.headers.insert(request.headers.end(), authority.begin(), authority.end());
    std::unique_ptr<HttpResponse> response = http_.Send(request);
    if (response->Status() != 401 || !is_first) return response;
    // The token may have been revoked, or have outlived a machine's sleep.
    credentials_->Forget(authority);
    if (request.stream != nullptr) throw Error(kUnavailable, "{} refused the token of an upload", UrlOf(""));
  }
}

GcsBucket::Answer GcsBucket::Call(const HttpRequest& request, std::string_view action, std::string_view key) {
  std::string attempt = fmt::format("{} {}", action, UrlOf(key));
  try {
    return {*Send(request), attempt};
  } catch (const Error& error) {
    if (error.State() != kUnavailable) throw;
    throw Error(kUnavailable, "can't {}: {}", attempt, error.what());
  }
}

std::optional<FileStatus> GcsBucket::Stat(const std::string& key) {
  return retrier_->Run([&]() -> std::optional<FileStatus> {
    const Answer answer = Call({.url = fmt::format("{}?fields={}", ObjectUrl(key), kFields)}, "look up", key);
    if (answer.status == 404) return std::nullopt;
    return answer.Object();
  });
}

ObjectPage GcsBucket::List(const ObjectQuery& query, bool is_cleanup) {
  std::string url = fmt::format(
      "{}/storage/v1/b/{}/o?prefix={}&maxResults={}&prettyPrint=false&fields=kind,nextPageToken,prefixes,items({})",
      endpoint_, EscapeUrlPart(name_), EscapeUrlPart(query.prefix), query.limit, kFields);
  if (!query.is_recursive) url += "&delimiter=%2F";
  if (!query.token.empty()) url += "&pageToken=" + EscapeUrlPart(query.token);
  return retrier_->Run([&] {
    const Answer answer = Call({.url = url, .is_cleanup = is_cleanup}, "list", query.prefix);
    return answer.Read([&](const Json& body) {
      // Any other object would pass for an empty listing.
      if (body.at("kind") != "storage#objects") answer.Fail();
      ObjectPage page{.prefixes = body.value("prefixes", std::vector<std::string>()),
                      .next_token = body.value("nextPageToken", "")};
      if (body.contains("items")) {
        for (const Json& resource : body.at("items")) page.objects.push_back(answer.StatusOf(resource));
      }
      return page;
    });
  });
}

void GcsBucket::Remove(const std::string& key, bool is_cleanup) {
  retrier_->Run([&] {
    const Answer answer = Call({.method = "DELETE", .url = ObjectUrl(key), .is_cleanup = is_cleanup}, "remove", key);
    if (answer.status != 404) answer.RequireSuccess();
  });
}

std::unique_ptr<HttpResponse> GcsBucket::Download(const std::string& key, const FileStatus& status, uint64_t offset,
                                                  uint64_t size) {
  const bool is_whole = size == status.size;
  HttpRequest request{.url = fmt::format("{}?alt=media&ifGenerationMatch={}", ObjectUrl(key), status.version),
                      .headers = {"Accept-Encoding: gzip"}};
  if (!is_whole) request.headers.push_back(RangeHeader(offset, size));
  std::unique_ptr<HttpResponse> response = Send(std::move(request));
  const int code = response->Status();
  const std::optional<std::string> generation = response->Header("X-Goog-Generation");
  if (code == 412 || (generation && generation != status.version)) {
    throw Error(kFileChanged, "{} changed while it was being read", UrlOf(key));
  }
  const bool is_as_asked =
      is_whole ? code == 200
               : response->Header("Content-Range").value_or("").starts_with(fmt::format("bytes {}-", offset));
  if (!generation || !is_as_asked) Answer(*response, "read " + UrlOf(key)).Fail();
  return response;
}

FileStatus GcsBucket::Create(const GcsTarget& target, uint64_t size, std::optional<uint32_t> crc32c,
                             const std::function<FileStatus()>& create) {
  unsigned tries = 0;
  try {
    return retrier_->Run([&] {
      ++tries;
      return create();
    });
  } catch (const Error& error) {
    if (error.State() != kFileExists) throw;
    std::optional<FileStatus> found = tries > 1 ? Stat(target.key) : std::nullopt;
    if (found && found->size == size && found->crc32c == crc32c) return std::move(*found);
    throw Error(kFileExists, "{} already exists", UrlOf(target.key));
  }
}

void GcsBucket::Insert(const GcsTarget& target, std::string_view bytes, uint32_t crc32c) {
  Json resource{{"crc32c", EncodeCrc(crc32c)}};
  StateTime(target.modified_ns, resource);
  const std::string boundary = RandomId();
  const std::string body =
      fmt::format("--{0}\r\n{1}\r\n\r\n{2}\r\n--{0}\r\nContent-Type: {3}\r\n\r\n{4}\r\n--{0}--\r\n", boundary,
                  kJsonType, Dump(resource), kBytesType, bytes);
  const HttpRequest request{.method = "POST",
                            .url = fmt::format("{}/upload/storage/v1/b/{}/o?uploadType=multipart&name={}{}", endpoint_,
                                               EscapeUrlPart(name_), EscapeUrlPart(target.key), Condition(target)),
                            .headers = {"Content-Type: multipart/related; boundary=" + boundary},
                            .body = body};
  const FileStatus made =
      Create(target, bytes.size(), crc32c, [&] { return Call(request, "write", target.key).Object(); });
  if (made.crc32c != crc32c) throw Error(kChecksumMismatch, "{} was damaged on its way in", UrlOf(target.key));
}

FileStatus GcsBucket::Stream(const std::string& key, Reader& bytes, uint64_t size) {
  const HttpRequest request{.method = "POST",
                            .url = fmt::format("{}/upload/storage/v1/b/{}/o?uploadType=media&name={}", endpoint_,
                                               EscapeUrlPart(name_), EscapeUrlPart(key)),
                            .headers = {fmt::format("Content-Type: {}", kBytesType)},
                            .stream = &bytes,
                            .stream_size = size};
  return Call(request, "write", key).Object();
}

FileStatus GcsBucket::Compose(const std::string& key, std::span<const GcsObject> sources) {
  Json order{{"destination", {{"contentType", kBytesType}}}};
  for (const GcsObject& source : sources) {
    order["sourceObjects"].push_back({{"name", source.key}, {"generation", source.generation}});
  }
  const std::string body = Dump(order);
  const HttpRequest request{.method = "POST", .url = ObjectUrl(key) + "/compose", .headers = {kJsonType}, .body = body};
  return retrier_->Run([&] { return Call(request, "join the parts of", key).Object(); });
}

FileStatus GcsBucket::Rewrite(const GcsTarget& target, GcsBucket& from, const GcsObject& source) {
  const auto require_source = [&](bool is_there) {
    if (!is_there) throw Error(kFileChanged, "{} changed while it was being copied", from.UrlOf(source.key));
  };
  // Metadata that is stated replaces all of the source's, so the rest must be stated too.
  Json resource = Json::object();
  const FileStatus original = retrier_->Run([&] {
    const Answer answer = from.Call({.url = from.ObjectUrl(source.key)}, "look up", source.key);
    require_source(answer.status != 404);
    for (const char* field :
         {"cacheControl", "contentDisposition", "contentEncoding", "contentLanguage", "contentType", "metadata"}) {
      if (answer.body.contains(field)) resource[field] = answer.body.at(field);
    }
    return answer.Object();
  });
  require_source(original.version == source.generation);
  StateTime(target.modified_ns, resource);
  const std::string body = Dump(resource);
  const std::string url =
      fmt::format("{}/rewriteTo/b/{}/o/{}?sourceGeneration={}{}", from.ObjectUrl(source.key), EscapeUrlPart(name_),
                  EscapeUrlPart(target.key), source.generation, Condition(target));
  // A copy between places or storage classes takes several calls, and a retry goes on from the last.
  std::string progress;
  return Create(target, original.size, original.crc32c, [&] {
    std::optional<FileStatus> made;
    while (!made) {
      const Answer answer =
          Call({.method = "POST", .url = url + progress, .headers = {kJsonType}, .body = body}, "copy to", target.key);
      require_source(answer.status != 404);
      answer.Read([&](const Json& state) {
        if (state.at("done").get<bool>()) {
          made = answer.StatusOf(state.at("resource"));
        } else {
          progress = "&rewriteToken=" + EscapeUrlPart(state.at("rewriteToken").get<std::string>());
        }
      });
    }
    return std::move(*made);
  });
}

}  // namespace fulmar::store
