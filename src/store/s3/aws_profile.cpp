#include "store/s3/aws_profile.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/config/EndpointResolver.h>

#include "store/surroundings.h"

namespace fulmar::store::s3 {
namespace {

std::string ProfileName() {
  [[maybe_unused]] static const bool loaded = (Aws::Config::InitConfigAndCredentialsCacheManager(), true);
  return Aws::Auth::GetConfigProfileName();
}

// Starting the SDK takes threads and tens of milliseconds, so it waits until it is needed. It is never shut down.
Aws::Auth::AWSCredentialsProvider& Chain() {
  static auto* const chain = [] {
    ProfileName();
    Aws::SDKOptions options;
    options.httpOptions.initAndCleanupCurl = false;
    Aws::InitAPI(options);
    return new Aws::Auth::DefaultAWSCredentialsProviderChain();
  }();
  return *chain;
}

}  // namespace

std::string AwsSetting(const char* variable, const char* key) {
  std::string value = Variable(variable);
  return value.empty() ? Aws::Config::GetCachedConfigValue(ProfileName(), key) : value;
}

std::string AwsEndpoint() { return Aws::Config::EndpointResolver::EndpointSource("s3", ProfileName()); }

Keys AwsKeys() {
  Aws::Auth::AWSCredentials found = Aws::Auth::EnvironmentAWSCredentialsProvider().GetAWSCredentials();
  if (found.GetAWSSecretKey().empty()) found = Chain().GetAWSCredentials();
  return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

}  // namespace fulmar::store::s3
