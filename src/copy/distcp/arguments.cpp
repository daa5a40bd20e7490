#include "copy/distcp/arguments.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/letter_case.h"
#include "copy/distcp/command_line.h"
#include "copy/distcp/exit_code.h"
#include "copy/distcp/paths.h"
#include "store/hdfs/hadoop_configuration.h"

namespace fulmar::copy::distcp {
namespace {

// Where relative paths start, in place of the working folder or the user's home.
constexpr auto kHomeProperty = "fulmar.distcp.home";

std::string Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpace) + 1));
}

// As in Hadoop, the first use of a flag counts.
std::optional<std::string> ValueOf(const CommandLine& line, std::string_view flag) {
  if (!line.Has(flag)) return std::nullopt;
  return Trimmed(line.Values(flag).front());
}

template <typename Number>
std::optional<Number> ParseNumber(const std::optional<std::string>& text, std::string_view flag) {
  if (!text) return std::nullopt;
  Number number{};
  const char* end = text->data() + text->size();
  const auto result = std::from_chars(text->data() + (text->starts_with('+') ? 1 : 0), end, number);
  if (result.ec != std::errc() || result.ptr != end) {
    throw Error(kInvalidInput, "-{} needs a {}number, not \"{}\"", flag, std::is_integral_v<Number> ? "whole " : "",
                *text);
  }
  return number;
}

store::HadoopProperties ReadProperties(const CommandLine& line) {
  store::HadoopProperties properties;
  const auto add_file = [&](const std::filesystem::path& file) {
    for (auto& [name, value] : store::ReadHadoopProperties(file)) properties[name] = std::move(value);
  };
  if (const auto folder = store::HadoopVariable("HADOOP_CONF_DIR")) {
    const auto site = std::filesystem::path(*folder) / "distcp-site.xml";
    if (std::filesystem::exists(site)) add_file(site);
  }
  for (const std::string& file : line.Values("conf")) add_file(store::ParseUrl(file).path);

  if (const auto url = ValueOf(line, "fs")) {
    const bool has_scheme = url->find('/') != std::string::npos;
    properties["fs.defaultFS"] = has_scheme ? *url : *url == "local" ? "file:///" : "hdfs://" + *url;
  }
  if (const auto address = ValueOf(line, "jt")) properties["yarn.resourcemanager.address"] = *address;
  if (const auto file = ValueOf(line, "tokenCacheFile")) {
    properties["mapreduce.job.credentials.binary"] = store::ParseUrl(*file).path;
  }
  for (const std::string& setting : line.Values("D")) {
    const size_t equals = setting.find('=');
    if (equals != std::string::npos) properties[Trimmed(setting.substr(0, equals))] = setting.substr(equals + 1);
  }
  return properties;
}

Engine ChooseEngine(const CommandLine& line, const store::HadoopConfiguration& configuration) {
  auto name = ValueOf(line, "engine");
  if (!name) name = store::HadoopVariable("FULMAR_ENGINE");
  if (!name) name = configuration.Get("fulmar.engine");
  if (name && name != "local" && name != "yarn")
    throw Error(kInvalidInput, "the engine is local or yarn, not {}", *name);
  return name == "yarn" ? Engine::kYarn : Engine::kLocal;
}

// Its scheme may be one that we lack, which matters only to a path that has none.
store::Url FindHome(const store::HadoopConfiguration& configuration) {
  const std::string url =
      configuration.Get("fs.defaultFS").value_or(configuration.Get("fs.default.name").value_or("file:///"));
  const size_t colon = std::min(url.find(':'), url.size());
  store::Url home{.scheme = AsciiLower(url.substr(0, colon))};
  if (url.compare(colon, 3, "://") == 0) home.authority = url.substr(colon + 3, url.find('/', colon + 3) - colon - 3);
  const std::string users = configuration.Get("dfs.user.home.dir.prefix").value_or("/user");
  home.path = configuration.Get(kHomeProperty)
                  .value_or(home.scheme == "file" ? std::filesystem::current_path().string()
                                                  : store::JoinPath(users, store::HadoopUserName()));
  return home;
}

// The patterns, one a line.
std::string ReadFilters(const CommandLine& line, const store::HadoopConfiguration& configuration) {
  if (const auto name = configuration.Get("distcp.filters.class")) {
    if (*name == "org.apache.hadoop.tools.RegexpInConfigurationFilter") {
      return configuration.Get("distcp.exclude-file-regex").value_or("");
    }
    throw Error(kInvalidInput, "distcp.filters.class names the Java class {}, which can't be run; use -filters", *name);
  }
  const auto path = line.Has("filters") ? ValueOf(line, "filters") : configuration.Get("distcp.filters.file");
  if (!path) return "";
  std::ifstream file(*path);
  if (!file || std::filesystem::is_directory(*path))
    throw Error(kInvalidInput, "can't read the local filter file {}", *path);
  return (std::ostringstream() << file.rdbuf()).str();
}

void ReadPaths(const CommandLine& line, const store::HadoopConfiguration& configuration, Options& options) {
  const auto resolved = [&](const std::optional<std::string>& text) -> std::optional<store::Url> {
    if (!text) return std::nullopt;
    return Resolve(Trimmed(*text), options.home);
  };
  if (line.Paths().empty()) throw Error(kInvalidInput, "there is no target");
  options.target = *resolved(line.Paths().back());
  for (const std::string& path : std::span(line.Paths()).first(line.Paths().size() - 1)) {
    store::Url url = *resolved(path);
    if (std::ranges::find(options.sources, url) == options.sources.end()) options.sources.push_back(std::move(url));
  }
  options.source_list = resolved(ValueOf(line, "f"));
  if (options.source_list.has_value() != options.sources.empty()) {
    throw Error(kInvalidInput, "give either sources or -f, and then the target");
  }
  options.log_folder = resolved(ValueOf(line, "log"));
  if (ValueOf(line, "tmp") != "") options.staging_folder = resolved(ValueOf(line, "tmp"));
  // DistCp tracks nothing where it deletes or renames.
  if (!line.Has("delete") && !line.Has("atomic")) {
    options.track_folder =
        resolved(line.Has("xtrack") ? ValueOf(line, "xtrack") : configuration.Get("distcp.track.missing.source"));
  }
}

void ReadNumbers(const CommandLine& line, const store::HadoopConfiguration& configuration, Options& options) {
  const auto whole = [&](std::string_view flag) { return ParseNumber<int>(ValueOf(line, flag), flag); };
  whole("numListstatusThreads");
  whole("copybuffersize");
  if (const auto maps = whole("m")) options.maps = std::max(*maps, 1);
  options.blocks_per_chunk = std::max(whole("blocksperchunk").value_or(0), 0);
  const auto text = line.Has("bandwidth") ? ValueOf(line, "bandwidth") : configuration.Get("distcp.map.bandwidth.mb");
  if (const auto megabytes = ParseNumber<double>(text, "bandwidth")) {
    if (!std::isfinite(*megabytes) || *megabytes <= 0) throw Error(kInvalidInput, "-bandwidth must be above zero");
    options.map_bytes_per_second = *megabytes * (1 << 20);
  }
}

void ReadSwitches(const CommandLine& line, Options& options) {
  options.update = line.Has("update");
  options.overwrite = line.Has("overwrite");
  options.delete_missing = line.Has("delete");
  options.append = line.Has("append") && options.blocks_per_chunk == 0;
  options.skip_checksums = line.Has("skipcrccheck");
  options.ignore_failures = line.Has("i");
  options.update_root = line.Has("updateRoot");
  options.is_atomic = line.Has("atomic");
  options.is_async = line.Has("async");
  options.is_verbose = line.Has("v");

  constexpr auto kLetters = "rbugpcaxte";
  options.preserved = ValueOf(line, "p") == "" ? kLetters : AsciiLower(ValueOf(line, "p").value_or(""));
  if (const size_t wrong = options.preserved.find_first_not_of(kLetters); wrong != std::string::npos) {
    throw Error(kInvalidInput, "-p takes the letters {}, not {}", kLetters, options.preserved[wrong]);
  }
  if (options.blocks_per_chunk > 0) options.preserved += 'b';

  if (const auto names = line.Values("diff"); !names.empty()) options.snapshots = {names[0], names[1]};
  if (const auto names = line.Values("rdiff"); !names.empty()) options.snapshots = {names[1], names[0], true};
}

void CheckCombinations(const CommandLine& line, const Options& options) {
  const auto refuse = [](bool is_wrong, std::string_view reason) {
    if (is_wrong) throw Error(kInvalidInput, "{}", reason);
  };
  const auto& snapshots = options.snapshots;
  refuse(options.update && options.overwrite, "-update can't be used with -overwrite");
  refuse(options.update && options.is_atomic, "-update can't be used with -atomic");
  refuse(options.delete_missing && !options.Merges(), "-delete needs -update or -overwrite");
  refuse(options.append && !options.update, "-append needs -update");
  refuse(options.append && options.skip_checksums, "-append can't be used with -skipcrccheck");
  refuse(options.staging_folder && !options.is_atomic, "-tmp needs -atomic");
  refuse(options.is_verbose && !options.log_folder, "-v needs -log");
  refuse(line.Has("diff") && line.Has("rdiff"), "-diff can't be used with -rdiff");
  refuse(snapshots && !options.update, "-diff and -rdiff need -update");
  refuse(snapshots && options.delete_missing, "-delete can't be used with -diff or -rdiff");
  refuse(snapshots && (Trimmed(snapshots->older).empty() || Trimmed(snapshots->newer).empty()),
         "a snapshot's name can't be empty");
}

}  // namespace

Options ParseArguments(std::span<const std::string> arguments) {
  const CommandLine line(arguments);
  Options options{.properties = ReadProperties(line)};
  const store::HadoopConfiguration configuration(options.properties);
  if (const auto name = configuration.Get("distcp.copy.listing.class")) {
    throw Error(kInvalidInput, "distcp.copy.listing.class names the Java class {}, which can't be run; use -f", *name);
  }
  options.engine = ChooseEngine(line, configuration);
  options.home = FindHome(configuration);
  options.compares_times = configuration.GetFlag("distcp.update.modification.time", true);
  ReadPaths(line, configuration, options);
  ReadNumbers(line, configuration, options);
  ReadSwitches(line, options);
  CheckCombinations(line, options);

  options.filters = LinesOf(ReadFilters(line, configuration));
  for (const auto& [name, value] : configuration.All()) {
    if (name.starts_with("fs.s3a.")) options.properties[name] = configuration.Get(name).value_or("");
  }
  return options;
}

}  // namespace fulmar::copy::distcp
