#include "store/s3/settings.h"

#include <strings.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "base/error.h"
#include "store/hdfs/hadoop_configuration.h"
#include "store/surroundings.h"

namespace fulmar::store::s3 {
namespace {

bool Is(const std::string& value, const char* word) { return strcasecmp(value.c_str(), word) == 0; }

std::string FirstOf(std::initializer_list<std::string> values) {
  const auto* const found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

// Hadoop's properties for one bucket.
class Properties {
 public:
  Properties(const std::string& bucket, const std::map<std::string, std::string>& all) : bucket_(bucket), all_(all) {}

  std::string operator[](std::string_view name) const {
    const std::optional<std::string> own = all_.Get(fmt::format("fs.s3a.bucket.{}.{}", bucket_, name));
    return own ? *own : all_.Get(fmt::format("fs.s3a.{}", name)).value_or("");
  }

 private:
  const std::string& bucket_;
  HadoopConfiguration all_;
};

std::string ReadEndpoint(const Properties& properties) {
  std::string endpoint = properties["endpoint"];
  if (endpoint.empty()) endpoint = AwsEndpoint();
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (endpoint.empty()) return "";
  if (endpoint.find("://") == std::string::npos) {
    endpoint.insert(0, Is(properties["connection.ssl.enabled"], "false") ? "http://" : "https://");
  }
  if (!(endpoint.starts_with("http://") || endpoint.starts_with("https://")) ||
      endpoint.find_first_of("@?# ") != std::string::npos) {
    throw Error(sqlstate::kBadParameter, "the endpoint of S3 must be an http or https URL with no user and no query");
  }
  return endpoint == "https://s3.amazonaws.com" ? "" : endpoint;
}

std::optional<Keys> ReadKeys(const Properties& properties) {
  Keys keys{properties["access.key"], properties["secret.key"], properties["session.token"]};
  if (keys.id.empty() != keys.secret.empty()) {
    throw Error(sqlstate::kBadParameter, "fs.s3a.access.key and fs.s3a.secret.key must be set together");
  }
  if (keys.id.empty()) return std::nullopt;
  return keys;
}

std::vector<std::string> ReadEncryption(const Properties& properties) {
  const std::string method =
      FirstOf({properties["encryption.algorithm"], properties["server-side-encryption-algorithm"]});
  if (method.empty()) return {};
  if (Is(method, "AES256")) return {"x-amz-server-side-encryption: AES256"};
  if (!Is(method, "SSE-KMS")) {
    throw Error(sqlstate::kBadParameter, "fs.s3a.encryption.algorithm is {}; it may be AES256 or SSE-KMS", method);
  }
  std::vector<std::string> headers{"x-amz-server-side-encryption: aws:kms"};
  const std::string key = FirstOf({properties["encryption.key"], properties["server-side-encryption.key"]});
  if (!key.empty()) headers.push_back("x-amz-server-side-encryption-aws-kms-key-id: " + key);
  return headers;
}

}  // namespace

bool IsHostLabel(std::string_view text) {
  return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

std::string Settings::Address(const std::string& in_region) const {
  std::string address = endpoint;
  if (address.empty()) {
    address = fmt::format("https://s3.{}.amazonaws.com{}", in_region, in_region.starts_with("cn-") ? ".cn" : "");
  }
  return is_path_style ? address + '/' + bucket : address.insert(address.find("://") + 3, bucket + '.');
}

Settings ReadSettings(const std::string& bucket, const std::map<std::string, std::string>& all_properties) {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '.' || c == '_'; };
  if (!std::ranges::all_of(bucket, is_allowed) || bucket.starts_with('.')) {
    throw Error(sqlstate::kBadParameter, "{} is no name for a bucket; an endpoint goes in AWS_ENDPOINT_URL", bucket);
  }
  const Properties properties(bucket, all_properties);
  Settings settings;
  settings.bucket = bucket;
  settings.endpoint = ReadEndpoint(properties);
  settings.region = FirstOf(
      {properties["endpoint.region"], Variable("AWS_REGION"), AwsSetting("AWS_DEFAULT_REGION", "region"), "us-east-1"});
  if (settings.endpoint.empty() && !IsHostLabel(settings.region)) {
    throw Error(sqlstate::kBadParameter, "{} is no region of AWS", settings.region);
  }
  // A name with a dot would not match the host's certificate.
  const std::string path_style = FirstOf({properties["path.style.access"], Variable("AWS_S3_FORCE_PATH_STYLE")});
  settings.is_path_style =
      !IsHostLabel(bucket) || (path_style.empty() ? !settings.endpoint.empty() : Is(path_style, "true"));
  settings.authorities = AwsSetting("AWS_CA_BUNDLE", "ca_bundle");
  settings.keys = ReadKeys(properties);
  settings.is_anonymous =
      Is(Variable("AWS_NO_SIGN_REQUEST"), "true") ||
      properties["aws.credentials.provider"] == "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider";
  settings.sends_crc32c =
      !Is(AwsSetting("AWS_REQUEST_CHECKSUM_CALCULATION", "request_checksum_calculation"), "when_required");
  settings.encryption_headers = ReadEncryption(properties);
  return settings;
}

}  // namespace fulmar::store::s3
