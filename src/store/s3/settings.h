#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/s3/aws_profile.h"

namespace fulmar::store::s3 {

// How to reach one bucket.
struct Settings {
  std::string bucket;
  std::string endpoint;  // As in "https://host:9000". Empty for Amazon's own, which depends on the region.
  std::string region;    // A first guess, which the store may correct.
  bool is_path_style = false;
  std::string authorities;   // A PEM file.
  std::optional<Keys> keys;  // Otherwise they are the SDK's.
  bool is_anonymous = false;
  // Otherwise uploads are checked by MD5, which older stores that are compatible with S3 need.
  bool sends_crc32c = true;
  std::vector<std::string> encryption_headers;

  // The bucket's URL, with no '/' at its end.
  std::string Address(const std::string& in_region) const;
};

// Hadoop's fs.s3a properties outrank the AWS_* variables, and those the profile. Throws sqlstate::kBadParameter.
Settings ReadSettings(const std::string& bucket, const std::map<std::string, std::string>& properties);

// Whether it can stand in a host's name.
bool IsHostLabel(std::string_view text);

}  // namespace fulmar::store::s3
