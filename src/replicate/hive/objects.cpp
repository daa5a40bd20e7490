#include "replicate/hive/objects.h"

#include <strings.h>

#include "base/error.h"

namespace fulmar::replicate::hive {
namespace {

std::vector<Column> ColumnsOf(const Value& list) {
  std::vector<Column> columns;
  for (const Value& column : list.Items()) columns.push_back({column[1].Text(), column[2].Text()});
  return columns;
}

bool Says(const TextMap& parameters, std::string_view name, const char* word) {
  const auto found = parameters.find(name);
  return found != parameters.end() && strcasecmp(found->second.c_str(), word) == 0;
}

std::string Escaped(std::string_view text) {
  constexpr std::string_view kSpecial = "\"#%'*/:=?\\\x7F{[]^";
  if (text.empty()) return std::string(kDefaultPartition);
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_special = byte < ' ' || kSpecial.find(letter) != std::string_view::npos;
    escaped += is_special ? fmt::format("%{:02X}", byte) : std::string(1, letter);
  }
  return escaped;
}

}  // namespace

TableName TableName::Parse(std::string_view text) {
  const size_t dot = text.find('.');
  return {std::string(text.substr(0, dot)), dot == std::string_view::npos ? "" : std::string(text.substr(dot + 1))};
}

std::string TableName::ToString() const { return table.empty() ? database : database + "." + table; }

std::vector<Column> Storage::Columns() const { return ColumnsOf(value[kColumns]); }

std::vector<Column> Table::PartitionKeys() const { return ColumnsOf(value[kKeys]); }

bool Table::OwnsFiles() const {
  return value[kType].Text() == "MANAGED_TABLE" || Says(Parameters(), "external.table.purge", "true");
}

std::string Table::Identity() const { return fmt::format("{}.{}", value[kCreated].Number(), value[kId].Number()); }

std::optional<std::string> Table::WhyUnsupported() const {
  const TextMap parameters = Parameters();
  const std::string& type = value[kType].Text();
  if (Says(parameters, "transactional", "true")) return "it is transactional (ACID)";
  if (type != "MANAGED_TABLE" && type != "EXTERNAL_TABLE" && !IsView()) return "its type is " + type;
  if (Says(parameters, "table_type", "iceberg")) return "it is an Iceberg table";
  if (Says(parameters, "spark.sql.sources.provider", "delta")) return "it is a Delta Lake table";
  if (const auto handler = parameters.find("storage_handler"); handler != parameters.end()) {
    return "it is stored by " + handler->second;
  }
  if (Stored().InputFormat().ends_with("SymlinkTextInputFormat")) return "its files are lists of other files";
  return std::nullopt;
}

std::string PartitionName(std::span<const Column> keys, std::span<const std::string> values) {
  if (keys.empty() || keys.size() != values.size()) {
    throw Error(sqlstate::kBadData, "a partition has {} values for {} keys", values.size(), keys.size());
  }
  std::string name;
  for (size_t key = 0; key < keys.size(); ++key) {
    name += fmt::format("{}{}={}", key == 0 ? "" : "/", Escaped(keys[key].name), Escaped(values[key]));
  }
  return name;
}

}  // namespace fulmar::replicate::hive
