#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "copy/yarn/settings.h"

namespace fulmar::copy::yarn {

// What lets a container reach a job's stores as its submitter does. It holds secrets.
struct Credentials {
  std::map<std::string, std::string> variables;
  // The contents of files, by the variables that name them.
  std::map<std::string, std::string> files;
};

// Those of this process, for the kinds of store among `stores` alone. With Kerberos, it gets a delegation token from
// each HDFS cluster.
Credentials GatherCredentials(std::span<const store::Url> stores, const Settings& settings);
// Makes them those of this process, with their files in `folder`. No other thread may be running.
void InstallCredentials(const Credentials& credentials, const std::filesystem::path& folder);

// The delegation token with which NodeManagers fetch the job's files. Empty if they need none.
std::string FetchStagingToken(const Settings& settings);

}  // namespace fulmar::copy::yarn
