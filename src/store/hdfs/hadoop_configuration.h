#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fulmar::store {

using HadoopProperties = std::map<std::string, std::string>;

// The properties in core-site.xml, hdfs-site.xml, yarn-site.xml and mapred-site.xml, from HADOOP_CONF_DIR or else
// HADOOP_HOME/etc/hadoop. A missing file has none. Immutable. Faults in a file or a value throw kBadParameter.
class HadoopConfiguration {
 public:
  // As with Hadoop's -D, `overrides` outrank even properties that are marked final.
  explicit HadoopConfiguration(const HadoopProperties& overrides = {});

  // Trimmed, with ${name} and ${env.NAME} replaced. Nothing if it is unset or empty.
  std::optional<std::string> Get(const std::string& name) const;
  // A list with commas.
  std::vector<std::string> GetList(const std::string& name) const;
  // A whole number, which may end in k, m, g, t, p or e for a power of 1,024.
  std::optional<uint64_t> GetNumber(const std::string& name) const;
  // As in Hadoop, a value that is neither true nor false, in any case, counts as none.
  bool GetFlag(const std::string& name, bool otherwise) const;
  // With no variable replaced.
  const HadoopProperties& All() const { return properties_; }

 private:
  std::optional<std::string> Variable(const std::string& name) const;

  HadoopProperties properties_;
};

// The properties in one file, such as that of Hadoop's -conf, and in those that it includes.
HadoopProperties ReadHadoopProperties(const std::filesystem::path& file);

// The items between commas, trimmed, less the empty ones.
std::vector<std::string> SplitHadoopList(const std::string& text);

// Who this process is to a cluster without Kerberos: HADOOP_USER_NAME, or else the user of this machine.
std::string HadoopUserName();

// Nothing if it is unset or empty.
std::optional<std::string> HadoopVariable(const std::string& name);

}  // namespace fulmar::store
