#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "copy/yarn/resource_manager.h"
#include "store/url.h"

namespace fulmar::copy::yarn {

using Properties = std::map<std::string, std::string>;

// What Hadoop's configuration says about running jobs. docs/yarn.md names the properties.
struct Settings {
  // Whether this much work is done inside the master.
  bool IsSmall(uint64_t files, uint64_t bytes) const { return files < small_files && bytes < small_bytes; }

  Properties properties;  // All of them, for the nodes.
  std::string user;
  bool has_kerberos = false;
  std::vector<std::string> resource_managers;
  std::string class_path;
  store::Url staging;

  std::string name;  // Empty if the user gave none.
  std::string queue;
  unsigned most_waiting = 0;
  std::chrono::seconds patience{};
  unsigned attempts = 0;

  unsigned workers = 0;
  unsigned worker_threads = 0;
  ContainerSize container;
  uint64_t small_files = 0;
  uint64_t small_bytes = 0;
};

// `overrides` outrank the files in HADOOP_CONF_DIR. Throws sqlstate::kBadParameter.
Settings ReadSettings(const Properties& overrides, ContainerSize usual_size);

}  // namespace fulmar::copy::yarn
