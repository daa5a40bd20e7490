#include "copy/yarn/settings.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "store/hdfs/hadoop_configuration.h"

namespace fulmar::copy::yarn {
namespace {

using store::HadoopConfiguration;

// YARN's own default, in terms of the node's variables.
constexpr std::string_view kDefaultClassPath =
    "$HADOOP_CONF_DIR:$HADOOP_COMMON_HOME/share/hadoop/common/*:$HADOOP_COMMON_HOME/share/hadoop/common/lib/*:"
    "$HADOOP_HDFS_HOME/share/hadoop/hdfs/*:$HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*:"
    "$HADOOP_YARN_HOME/share/hadoop/yarn/*:$HADOOP_YARN_HOME/share/hadoop/yarn/lib/*";

unsigned Count(const HadoopConfiguration& configuration, const std::string& name, unsigned otherwise, unsigned most) {
  const uint64_t count = configuration.GetNumber(name).value_or(otherwise);
  if (count < 1 || count > most) throw Error(sqlstate::kBadParameter, "{} must be from 1 to {}", name, most);
  return count;
}

// `suffix` names one of several ResourceManagers, as in ".rm1".
std::string WebAddress(const HadoopConfiguration& configuration, const std::string& suffix) {
  const bool has_tls = configuration.Get("yarn.http.policy") == "HTTPS_ONLY";
  const std::string scheme = has_tls ? "https" : "http";
  const std::string name = fmt::format("yarn.resourcemanager.webapp.{}address{}", has_tls ? "https." : "", suffix);
  if (const auto address = configuration.Get(name)) return fmt::format("{}://{}", scheme, *address);
  if (const auto host = configuration.Get("yarn.resourcemanager.hostname" + suffix)) {
    return fmt::format("{}://{}:{}", scheme, *host, has_tls ? 8090 : 8088);
  }
  throw Error(sqlstate::kBadParameter,
              "no ResourceManager is known: HADOOP_CONF_DIR must hold a yarn-site.xml with {} or "
              "yarn.resourcemanager.hostname{}",
              name, suffix);
}

std::vector<std::string> WebAddresses(const HadoopConfiguration& configuration) {
  std::vector<std::string> addresses;
  if (configuration.Get("yarn.resourcemanager.ha.enabled") == "true") {
    for (const std::string& id : configuration.GetList("yarn.resourcemanager.ha.rm-ids")) {
      addresses.push_back(WebAddress(configuration, "." + id));
    }
  }
  if (addresses.empty()) addresses.push_back(WebAddress(configuration, ""));
  return addresses;
}

// As in Hadoop, a path with no scheme is on the default file system.
store::Url StagingUrl(const HadoopConfiguration& configuration, const std::string& user) {
  const store::Url root = store::ParseUrl(configuration.Get("fs.defaultFS").value_or("file:///"));
  const std::string home = root.scheme == "file"
                               ? store::HadoopVariable("HOME").value_or("")
                               : store::JoinPath(configuration.Get("dfs.user.home.dir.prefix").value_or("/user"), user);
  const std::string text = configuration.Get("fulmar.yarn.staging").value_or(home + "/.fulmar");
  store::Url url = store::ParseUrl(text);
  if (text.starts_with('/')) url.scheme = root.scheme;
  if (url.scheme == root.scheme && url.authority.empty()) url.authority = root.authority;
  return url;
}

}  // namespace

Settings ReadSettings(const Properties& overrides, ContainerSize usual_size) {
  const HadoopConfiguration configuration(overrides);
  const std::vector<std::string> class_path = configuration.GetList("yarn.application.classpath");
  Settings settings{
      .user = store::HadoopUserName(),
      .has_kerberos = configuration.Get("hadoop.security.authentication") == "kerberos",
      .resource_managers = WebAddresses(configuration),
      .class_path = class_path.empty() ? std::string(kDefaultClassPath) : fmt::to_string(fmt::join(class_path, ":")),
      .name = configuration.Get("mapreduce.job.name").value_or(""),
      .queue = configuration.Get("mapreduce.job.queuename").value_or("default"),
      .most_waiting = Count(configuration, "fulmar.yarn.queue.most-waiting", 10, 1'000'000),
      .patience = std::chrono::seconds(Count(configuration, "fulmar.yarn.queue.patience-seconds", 3600, 100'000'000)),
      .attempts = Count(configuration, "fulmar.yarn.attempts", 4, 100),
      .workers = Count(configuration, "fulmar.yarn.workers", 4, 256),
      .worker_threads = Count(configuration, "fulmar.yarn.worker-threads", 8, 64),
      .container = {Count(configuration, "fulmar.yarn.memory-mb", usual_size.megabytes, 1 << 24),
                    Count(configuration, "fulmar.yarn.vcores", usual_size.cores, 1024)},
      .small_files = configuration.GetNumber("fulmar.yarn.small-job.files").value_or(200),
      .small_bytes = configuration.GetNumber("fulmar.yarn.small-job.bytes").value_or(uint64_t{512} << 20),
  };
  settings.staging = StagingUrl(configuration, settings.user);
  // Their variables are those of this machine.
  for (const auto& [name, value] : configuration.All())
    settings.properties[name] = configuration.Get(name).value_or("");
  return settings;
}

}  // namespace fulmar::copy::yarn
