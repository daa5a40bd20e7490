#include "store/hdfs/hadoop_configuration.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <pugixml.hpp>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/letter_case.h"

namespace fulmar::store {
namespace {

namespace fs = std::filesystem;

// Either limit ends a cycle. The second is Hadoop's own.
constexpr int kDeepestInclude = 16;
constexpr int kMostSubstitutions = 20;

std::string Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return "";
  return std::string(text.substr(start, text.find_last_not_of(kSpace) + 1 - start));
}

std::string_view LocalName(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

// Hadoop takes each field of a property as an element or as an attribute.
std::string Field(const pugi::xml_node& property, const char* name) {
  std::string text = property.attribute(name).value();
  for (const pugi::xml_node& piece : property.child(name).children()) text += piece.value();
  return text;
}

// A later property replaces an earlier one, unless that is final.
class SiteReader {
 public:
  explicit SiteReader(HadoopProperties& properties) : properties_(properties) {}

  void ReadFile(const fs::path& file, int depth = 0) {
    if (depth > kDeepestInclude) throw Error(sqlstate::kBadParameter, "{} includes itself", file.string());
    pugi::xml_document document;
    if (const pugi::xml_parse_result result = document.load_file(file.c_str()); !result) {
      throw Error(sqlstate::kBadParameter, "can't read Hadoop's configuration in {}: {} at byte {}", file.string(),
                  result.description(), result.offset);
    }
    ReadChildren(document, file.parent_path(), depth);
  }

 private:
  void ReadChildren(const pugi::xml_node& parent, const fs::path& folder, int depth) {
    for (const pugi::xml_node& node : parent.children()) {
      const std::string_view kind = LocalName(node);
      if (kind == "property") ReadProperty(node);
      if (kind == "include") Include(node, folder, depth);
      if (kind == "configuration" || kind == "fallback") ReadChildren(node, folder, depth);
    }
  }

  void ReadProperty(const pugi::xml_node& property) {
    const std::string name = Trimmed(Field(property, "name"));
    if (name.empty() || final_.contains(name)) return;
    if (std::string value = Field(property, "value"); !value.empty()) properties_[name] = std::move(value);
    if (Trimmed(Field(property, "final")) == "true") final_.insert(name);
  }

  void Include(const pugi::xml_node& include, const fs::path& folder, int depth) {
    std::string_view reference = include.attribute("href").value();
    if (reference.starts_with("file:")) reference.remove_prefix(std::string_view("file:").size());
    const fs::path file = folder / reference;
    if (fs::exists(file) || !include.find_child([](pugi::xml_node node) { return LocalName(node) == "fallback"; })) {
      ReadFile(file, depth + 1);
    } else {
      ReadChildren(include, folder, depth);
    }
  }

  HadoopProperties& properties_;
  std::set<std::string> final_;
};

std::optional<fs::path> ConfigurationFolder() {
  if (const auto folder = HadoopVariable("HADOOP_CONF_DIR")) return *folder;
  if (const auto home = HadoopVariable("HADOOP_HOME")) return fs::path(*home) / "etc/hadoop";
  return std::nullopt;
}

// NAME, or NAME:-DEFAULT for when it is unset or empty, or NAME-DEFAULT for when it is unset.
std::optional<std::string> VariableOrDefault(const std::string& reference) {
  const size_t dash = reference.find('-');
  const bool has_colon = dash != std::string::npos && dash > 0 && reference[dash - 1] == ':';
  // NOLINTNEXTLINE(concurrency-mt-unsafe): Fulmar never changes its environment.
  const char* value = std::getenv(reference.substr(0, has_colon ? dash - 1 : dash).c_str());
  if (value != nullptr && (*value != '\0' || !has_colon)) return value;
  if (dash == std::string::npos) return std::nullopt;
  return reference.substr(dash + 1);
}

}  // namespace

HadoopConfiguration::HadoopConfiguration(const HadoopProperties& overrides) {
  if (const auto folder = ConfigurationFolder()) {
    SiteReader reader(properties_);
    for (const char* name : {"core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"}) {
      if (fs::exists(*folder / name)) reader.ReadFile(*folder / name);
    }
  }
  for (const auto& [name, value] : overrides) properties_[name] = value;
}

std::optional<std::string> HadoopConfiguration::Variable(const std::string& name) const {
  constexpr std::string_view kEnvironment = "env.";
  if (name.starts_with(kEnvironment)) return VariableOrDefault(name.substr(kEnvironment.size()));
  if (const auto found = properties_.find(name); found != properties_.end()) return found->second;
  if (name == "user.name") return HadoopUserName();
  if (name == "user.home") return HadoopVariable("HOME");
  return std::nullopt;
}

std::optional<std::string> HadoopConfiguration::Get(const std::string& name) const {
  const auto found = properties_.find(name);
  if (found == properties_.end()) return std::nullopt;
  std::string value = found->second;
  for (int count = 0;; ++count) {
    // The innermost first. As in Hadoop, a variable that is not defined stays, and so do those after it.
    const size_t end = value.find('}', value.find("${"));
    if (end == std::string::npos) break;
    const size_t start = value.rfind("${", end);
    const auto replacement = Variable(value.substr(start + 2, end - start - 2));
    if (!replacement) break;
    if (count == kMostSubstitutions) {
      throw Error(sqlstate::kBadParameter, "Hadoop's property {} refers to itself, or to too many others", name);
    }
    value.replace(start, end + 1 - start, *replacement);
  }
  value = Trimmed(value);
  return value.empty() ? std::nullopt : std::optional(value);
}

std::vector<std::string> HadoopConfiguration::GetList(const std::string& name) const {
  return SplitHadoopList(Get(name).value_or(""));
}

bool HadoopConfiguration::GetFlag(const std::string& name, bool otherwise) const {
  const std::string text = AsciiLower(Get(name).value_or(""));
  return otherwise ? text != "false" : text == "true";
}

std::optional<uint64_t> HadoopConfiguration::GetNumber(const std::string& name) const {
  const std::optional<std::string> text = Get(name);
  if (!text) return std::nullopt;
  const size_t unit = std::string_view("kmgtpe").find(AsciiLower(text->back()));
  const size_t shift = unit == std::string_view::npos ? 0 : 10 * (unit + 1);
  const char* end = text->data() + text->size() - (shift > 0 ? 1 : 0);
  uint64_t number = 0;
  const auto result = std::from_chars(text->data(), end, number);
  if (result.ec != std::errc() || result.ptr != end || number > (UINT64_MAX >> shift)) {
    throw Error(sqlstate::kBadParameter, "Hadoop's property {} must be a whole number, not {}", name, *text);
  }
  return number << shift;
}

HadoopProperties ReadHadoopProperties(const fs::path& file) {
  HadoopProperties properties;
  SiteReader(properties).ReadFile(file);
  return properties;
}

std::vector<std::string> SplitHadoopList(const std::string& text) {
  std::vector<std::string> items;
  for (const auto piece : std::views::split(text, ',')) {
    if (std::string item = Trimmed({piece.begin(), piece.end()}); !item.empty()) items.push_back(std::move(item));
  }
  return items;
}

std::string HadoopUserName() {
  if (const auto name = HadoopVariable("HADOOP_USER_NAME")) return *name;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16 << 10> text{};
  getpwuid_r(geteuid(), &entry, text.data(), text.size(), &found);
  if (found == nullptr) throw Error(sqlstate::kBadParameter, "user {} has no name; set HADOOP_USER_NAME", geteuid());
  return found->pw_name;
}

std::optional<std::string> HadoopVariable(const std::string& name) {
  const std::optional<std::string> value = VariableOrDefault(name);
  return value == "" ? std::nullopt : value;
}

}  // namespace fulmar::store
