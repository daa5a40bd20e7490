#include "copy/yarn/credentials.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>

#include "base/error.h"
#include "store/hdfs/hdfs_file_system.h"
#include "store/local_file.h"

namespace fulmar::copy::yarn {
namespace {

// Each with the scheme of the stores that read it.
struct VariablePrefix {
  std::string_view scheme;
  std::string_view prefix;
};

struct CredentialFile {
  std::string_view scheme;
  const char* variable;
  std::string_view in_home;  // Where it is if the variable is not set.
};

constexpr auto kPrefixes = std::to_array<VariablePrefix>({
    {"s3", "AWS_"},
    {"gs", "GOOGLE_"},
    {"gs", "CLOUDSDK_API_"},
    {"gs", "NO_GCE_CHECK"},
    {"gs", "STORAGE_EMULATOR_HOST"},
});

constexpr auto kFiles = std::to_array<CredentialFile>({
    {"s3", "AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"},
    {"s3", "AWS_CONFIG_FILE", ".aws/config"},
    {"s3", "AWS_WEB_IDENTITY_TOKEN_FILE"},
    {"s3", "AWS_CA_BUNDLE"},
    {"gs", "GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json"},
});

std::filesystem::path PathOf(const CredentialFile& file) {
  if (const char* named = std::getenv(file.variable)) return named;
  const char* home = std::getenv("HOME");
  return home == nullptr || file.in_home.empty() ? "" : std::filesystem::path(home) / file.in_home;
}

void AddFile(const std::string& variable, const std::filesystem::path& path, Credentials& credentials) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
  store::LocalFile file(path, O_RDONLY);
  credentials.files[variable] = file.Read(file.Size());
}

void AddDelegationTokens(std::span<const store::Url> stores, const Settings& settings, Credentials& credentials) {
  std::map<std::string, std::string> tokens;
  for (const store::Url& url : stores) {
    if (!url.scheme.ends_with("hdfs") || tokens.contains(url.authority)) continue;
    tokens[url.authority] = store::FetchDelegationToken(url, {settings.properties});
  }
  credentials.variables["HADOOP_TOKEN"] = fmt::to_string(fmt::join(std::views::values(tokens), ","));
}

}  // namespace

Credentials GatherCredentials(std::span<const store::Url> stores, const Settings& settings) {
  const auto is_used = [&](std::string_view scheme) {
    return std::ranges::find(stores, scheme, &store::Url::scheme) != stores.end();
  };
  Credentials credentials;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto covers = [&](const VariablePrefix& each) {
      return text.starts_with(each.prefix) && is_used(each.scheme);
    };
    const size_t equals = text.find('=');
    if (std::ranges::any_of(kPrefixes, covers))
      credentials.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  for (const CredentialFile& file : kFiles) {
    if (is_used(file.scheme)) AddFile(file.variable, PathOf(file), credentials);
  }
  // libcurl's own file is where it was built, which a node lacks.
  AddFile("SSL_CERT_FILE", store::DefaultAuthorities(), credentials);
  credentials.variables["HADOOP_USER_NAME"] = settings.user;
  if (settings.has_kerberos) AddDelegationTokens(stores, settings, credentials);
  return credentials;
}

void InstallCredentials(const Credentials& credentials, const std::filesystem::path& folder) {
  for (const auto& [name, value] : credentials.variables) setenv(name.c_str(), value.c_str(), /*replace=*/1);
  for (const auto& [name, contents] : credentials.files) {
    const std::filesystem::path path = folder / name;
    store::LocalFile file(path, O_WRONLY | O_CREAT | O_TRUNC);
    std::filesystem::permissions(path, std::filesystem::perms::owner_read);
    file.Write(contents);
    setenv(name.c_str(), path.c_str(), /*replace=*/1);
  }
}

std::string FetchStagingToken(const Settings& settings) {
  if (!settings.has_kerberos || settings.staging.scheme == "file") return "";
  // The ResourceManager renews each token that it is given, and fails the job if it may not.
  const auto renewer = settings.properties.find("yarn.resourcemanager.principal");
  if (renewer == settings.properties.end()) {
    throw Error(sqlstate::kBadParameter, "with Kerberos, yarn.resourcemanager.principal must be set");
  }
  return store::FetchDelegationToken(settings.staging, {settings.properties}, renewer->second);
}

}  // namespace fulmar::copy::yarn
