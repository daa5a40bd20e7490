#pragma once

#include <string>

// What the AWS SDK finds in the environment, in ~/.aws and on the machine. Thread-safe.
namespace fulmar::store::s3 {

struct Keys {
  std::string id;
  std::string secret;
  std::string session_token;
};

// The variable, or else the setting `key` of the profile in use. Empty if there is neither.
std::string AwsSetting(const char* variable, const char* key);
// Empty unless the environment or the profile names an endpoint for S3.
std::string AwsEndpoint();
// From the SDK's chain, which renews keys that expire, and so may send requests. The id is empty if it finds none.
Keys AwsKeys();

}  // namespace fulmar::store::s3
