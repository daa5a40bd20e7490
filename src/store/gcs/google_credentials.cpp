#include "store/gcs/google_credentials.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "store/errors.h"
#include "store/http/digests.h"
#include "store/http/http_status.h"
#include "store/local_file.h"
#include "store/surroundings.h"

namespace fulmar::store {
namespace {

using Json = nlohmann::json;
using Clock = std::chrono::system_clock;

constexpr const char* kTokenUrl = "https://oauth2.googleapis.com/token";
constexpr const char* kScope = "https://www.googleapis.com/auth/devstorage.read_write";
constexpr size_t kLargestTextBytes = 1 << 20;
constexpr int64_t kAssertionSeconds = 3600;
constexpr int64_t kRefreshMarginSeconds = 180;
// Most machines have no metadata server, and their users should hear so soon.
constexpr unsigned kMetadataTries = 3;
constexpr const char* kAdvice = "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`";

std::string CredentialsFile() {
  if (std::string named = Variable("GOOGLE_APPLICATION_CREDENTIALS"); !named.empty()) return named;
  const std::string file =
      Variable("CLOUDSDK_CONFIG", Variable("HOME") + "/.config/gcloud") + "/application_default_credentials.json";
  std::error_code unreadable;
  return std::filesystem::exists(file, unreadable) ? file : "";
}

std::string TextOf(const Json& object, const char* name, const char* otherwise = "") {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : otherwise;
}

std::shared_ptr<EVP_PKEY> ReadKey(const std::string& pem, const std::string& file) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  std::shared_ptr<EVP_PKEY> key(PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1) {
    throw Error(sqlstate::kBadParameter, "the private_key in {} is not an RSA key in PEM form", file);
  }
  return key;
}

std::string SignedToken(EVP_PKEY& key, const Json& header, const Json& claims) {
  const std::string text = Base64Url(header.dump()) + '.' + Base64Url(claims.dump());
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(&key), '\0');
  size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1) {
    throw Error(sqlstate::kPermissionDenied, "can't sign with the service account's key");
  }
  return text + '.' + Base64Url(signature);
}

}  // namespace

GoogleCredentials::GoogleCredentials(HttpClient& http) : http_(http) {
  if (const std::string file = CredentialsFile(); !file.empty()) {
    ReadFile(file);
    return;
  }
  if (Variable("NO_GCE_CHECK") == "true") {
    throw Error(sqlstate::kPermissionDenied, "there are no Google credentials; {}", kAdvice);
  }
  origin_ = "this machine's service account";
  token_url_ = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                           Variable("GCE_METADATA_HOST", "metadata.google.internal"));
}

void GoogleCredentials::ReadFile(const std::string& file) {
  // A parser's message could quote a secret.
  const Json fields = Json::parse(LocalFile(file, O_RDONLY).Read(kLargestTextBytes), nullptr, false);
  if (!fields.is_object()) throw Error(sqlstate::kBadParameter, "the Google credentials in {} are not JSON", file);
  const auto required = [&](const char* name) {
    std::string value = TextOf(fields, name);
    if (value.empty()) throw Error(sqlstate::kBadParameter, "the Google credentials in {} have no {}", file, name);
    return value;
  };
  origin_ = "the credentials in " + file;
  token_url_ = TextOf(fields, "token_uri", kTokenUrl);
  billed_project_ = TextOf(fields, "quota_project_id");
  if (const std::string type = required("type"); type == "service_account") {
    const std::string account = required("client_email");
    const Json header{{"alg", "RS256"}, {"typ", "JWT"}, {"kid", TextOf(fields, "private_key_id")}};
    make_grant_ = [this, account, header = std::make_shared<Json>(header),
                   key = ReadKey(required("private_key"), file)] {
      const int64_t now = Clock::to_time_t(Clock::now());
      const Json claims{
          {"iss", account}, {"scope", kScope}, {"aud", token_url_}, {"iat", now}, {"exp", now + kAssertionSeconds}};
      return fmt::format("grant_type={}&assertion={}", EscapeUrlPart("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                         SignedToken(*key, *header, claims));
    };
  } else if (type == "authorized_user") {
    std::string grant = "grant_type=refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
      grant += fmt::format("&{}={}", name, EscapeUrlPart(required(name)));
    }
    make_grant_ = [grant] { return grant; };
  } else {
    throw Error(sqlstate::kUnsupported,
                "the Google credentials in {} have the type {}; only service_account and authorized_user are supported",
                file, type);
  }
}

std::vector<std::string> GoogleCredentials::Headers() {
  const std::scoped_lock lock(mutex_);
  if (!headers_.empty() && Clock::now() < refresh_at_) return headers_;
  try {
    Refresh();
  } catch (const Error& error) {
    if (error.State() != kUnavailable || make_grant_ || has_answered_ || ++unanswered_ < kMetadataTries) throw;
    throw Error(sqlstate::kPermissionDenied, "there are no Google credentials, and no metadata server answers ({}); {}",
                error.what(), kAdvice);
  }
  return headers_;
}

void GoogleCredentials::Forget(const std::vector<std::string>& headers) {
  const std::scoped_lock lock(mutex_);
  if (headers == headers_) headers_.clear();
}

void GoogleCredentials::Refresh() {
  const std::string grant = make_grant_ ? make_grant_() : "";
  const std::unique_ptr<HttpResponse> response = http_.Send(
      {.method = make_grant_ ? "POST" : "GET",
       .url = token_url_,
       .headers = {make_grant_ ? "Content-Type: application/x-www-form-urlencoded" : "Metadata-Flavor: Google"},
       .body = grant});
  has_answered_ = true;
  const Json answer = Json::parse(response->Text(kLargestTextBytes), nullptr, false);
  const std::string token = TextOf(answer, "access_token");
  if (token.empty()) {
    throw Error(IsPassing(response->Status()) ? kUnavailable : sqlstate::kPermissionDenied,
                "can't get a token for {}: status {} {} {}", origin_, response->Status(), TextOf(answer, "error"),
                TextOf(answer, "error_description"));
  }
  headers_ = {"Authorization: Bearer " + token};
  if (!billed_project_.empty()) headers_.push_back("X-Goog-User-Project: " + billed_project_);
  const auto lifetime = answer.find("expires_in");
  const int64_t seconds = lifetime != answer.end() && lifetime->is_number() ? lifetime->get<int32_t>() : 0;
  refresh_at_ = Clock::now() + std::chrono::seconds(std::max(seconds - kRefreshMarginSeconds, seconds / 2));
}

}  // namespace fulmar::store
