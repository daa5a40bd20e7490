#include "store/s3/bucket.h"

#include <aws/core/utils/StringUtils.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "store/http/http_status.h"

namespace fulmar::store::s3 {
namespace {

constexpr size_t kLongestKeyBytes = 1024;

constexpr std::array<std::pair<std::string_view, SqlState>, 17> kStateOfCode{{
    {"AccessDenied", sqlstate::kPermissionDenied},
    {"BadDigest", kChecksumMismatch},
    {"ConditionalRequestConflict", kUnavailable},
    {"ExpiredToken", sqlstate::kPermissionDenied},
    {"IncompleteBody", kUnavailable},
    {"InternalError", kUnavailable},
    {"InvalidArgument", sqlstate::kBadParameter},
    {"InvalidToken", sqlstate::kPermissionDenied},
    {"NoSuchBucket", sqlstate::kUndefinedFile},
    {"NoSuchKey", sqlstate::kUndefinedFile},
    {"NotImplemented", sqlstate::kUnsupported},
    {"OperationAborted", kUnavailable},
    {"PreconditionFailed", kFileChanged},
    {"RequestTimeout", kUnavailable},
    {"ServiceUnavailable", kUnavailable},
    {"SlowDown", kUnavailable},
    {"XAmzContentChecksumMismatch", kChecksumMismatch},
}};

SqlState StateOf(int status, std::string_view code) {
  for (const auto& [known, state] : kStateOfCode) {
    if (known == code) return state;
  }
  if (status == 401 || status == 403) return sqlstate::kPermissionDenied;
  if (status == 404) return sqlstate::kUndefinedFile;
  if (status == 412 || status == 416) return kFileChanged;
  if (status == 501) return sqlstate::kUnsupported;
  if (status == 507) return sqlstate::kDiskFull;
  return IsPassing(status) ? kUnavailable : sqlstate::kIoError;
}

// Empty if the text is not XML. A long job sends white space ahead of its answer.
pugi::xml_document ParseXml(HttpResponse& response) {
  const std::string text = response.Text();
  pugi::xml_document document;
  if (!document.load_buffer(text.data(), text.size(), pugi::parse_default | pugi::parse_ws_pcdata_single,
                            pugi::encoding_utf8)) {
    document.reset();
  }
  return document;
}

}  // namespace

Bucket::Bucket(Settings settings, const std::shared_ptr<Retrier>& retrier)
    : settings_(std::move(settings)),
      retrier_(retrier),
      client_(retrier, settings_.authorities),
      region_(settings_.region) {}

std::string Bucket::UrlOf(std::string_view key) const { return fmt::format("s3://{}/{}", settings_.bucket, key); }

std::string Bucket::Region() {
  const std::scoped_lock lock(mutex_);
  return region_;
}

std::unique_ptr<HttpResponse> Bucket::Send(const Call& call) {
  if (call.key.size() > kLongestKeyBytes) {
    throw Error(sqlstate::kLimitExceeded, "the key of {} is over {} bytes", UrlOf(call.key), kLongestKeyBytes);
  }
  const std::string region = Region();
  std::unique_ptr<HttpResponse> response = SendTo(region, call);
  if (response->Status() < 300) return response;

  const std::string its_region = response->Header("x-amz-bucket-region").value_or(region);
  if (its_region != region && IsHostLabel(its_region)) {
    {
      const std::scoped_lock lock(mutex_);
      region_ = its_region;
    }
    if (call.stream) throw Error(kUnavailable, "{} is in {}, not {}", UrlOf(call.key), its_region, region);
    response = SendTo(its_region, call);
    if (response->Status() < 300) return response;
  }
  throw Refusal(call, response->Status(), ParseXml(*response).child("Error"));
}

std::unique_ptr<HttpResponse> Bucket::SendTo(const std::string& region, const Call& call) {
  HttpRequest request = static_cast<const HttpRequest&>(call);
  request.url = settings_.Address(region) + '/' + EscapeUrlPath(call.key);
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    request.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, EscapeUrlPart(value));
  }
  request.headers.push_back(fmt::format("x-amz-content-sha256: {}", call.payload));
  if (!settings_.is_anonymous) {
    Keys keys = settings_.keys ? *settings_.keys : AwsKeys();
    if (keys.id.empty()) {
      throw Error(sqlstate::kPermissionDenied,
                  "found no credentials for {}: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or "
                  "for a public bucket AWS_NO_SIGN_REQUEST=true",
                  UrlOf(""));
    }
    if (!keys.session_token.empty()) request.headers.push_back("x-amz-security-token: " + keys.session_token);
    request.signer = AwsSigner{region + ":s3", std::move(keys.id), std::move(keys.secret)};
  }
  return client_.Send(request);
}

pugi::xml_document Bucket::Ask(const Call& call, std::string_view root) { return Parse(call, *Send(call), root); }

pugi::xml_document Bucket::Parse(const Call& call, HttpResponse& response, std::string_view root) const {
  pugi::xml_document document = ParseXml(response);
  if (const pugi::xml_node error = document.child("Error")) throw Refusal(call, response.Status(), error);
  if (document.document_element().name() != root) {
    throw Error(kUnavailable, "the answer to {} {} is no {}", call.method, UrlOf(call.key), root);
  }
  return document;
}

Error Bucket::Refusal(const Call& call, int status, pugi::xml_node error) const {
  const std::string_view code = error.child_value("Code");
  const SqlState state = StateOf(status, code);
  if (state == kFileChanged && std::ranges::find(call.headers, "If-None-Match: *") != call.headers.end()) {
    return Error(kFileExists, "{} exists already", UrlOf(call.key));
  }
  if (state == kFileChanged)
    return Error(state, "{} {} failed: the object to be read has changed", call.method, UrlOf(call.key));
  // The other elements may repeat the request's token.
  std::string reason = fmt::format("{}: {}", code, error.child_value("Message"));
  if (code.empty())
    reason = state == sqlstate::kPermissionDenied ? "the keys are wrong or lack the right" : "no reason";
  return Error(state, "{} {} failed with status {} ({})", call.method, UrlOf(call.key), status, reason);
}

std::string ToText(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return std::move(text).str();
}

std::string ListedKey(pugi::xml_node listing, pugi::xml_node element) {
  const bool is_encoded = std::string_view(listing.child_value("EncodingType")) == "url";
  return is_encoded ? Aws::Utils::StringUtils::URLDecode(element.child_value()) : element.child_value();
}

}  // namespace fulmar::store::s3
