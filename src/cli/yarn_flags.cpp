#include "cli/yarn_flags.h"

#include <fmt/format.h>

namespace fulmar::cli {

std::vector<Flag> YarnFlags::With(std::vector<Flag> own) {
  own.push_back({"--engine", "NAME", &engine, "Where the work is done", {"local", "yarn"}});
  own.push_back({"--queue", "NAME", &queue, "YARN: the queue (default: mapreduce.job.queuename)"});
  own.push_back({"--workers", "N", &workers, "YARN: the containers that share a large job (default: 4)"});
  own.push_back({"-D", "NAME=VALUE", &properties, "A Hadoop property, which outranks those in HADOOP_CONF_DIR"});
  return own;
}

copy::yarn::Properties YarnFlags::Overrides() const {
  copy::yarn::Properties overrides;
  for (const std::string& property : properties) {
    const size_t equals = property.find('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("-D {} is not of the form NAME=VALUE", property));
    overrides[property.substr(0, equals)] = property.substr(equals + 1);
  }
  if (queue) overrides["mapreduce.job.queuename"] = *queue;
  if (workers) overrides["fulmar.yarn.workers"] = std::to_string(*workers);
  return overrides;
}

}  // namespace fulmar::cli
