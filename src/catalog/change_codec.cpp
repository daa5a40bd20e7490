#include "catalog/change_codec.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fulmar::catalog {
namespace {

using nlohmann::json;

constexpr size_t kChecksumBytes = 4;

std::string Checksum(std::string_view bytes) {
  const uint32_t sum = crc32c::Crc32c(bytes.data(), bytes.size());
  return {static_cast<char>(sum), static_cast<char>(sum >> 8), static_cast<char>(sum >> 16),
          static_cast<char>(sum >> 24)};
}

template <typename Bytes>
json ToBinary(const Bytes& bytes) {
  return json::binary({bytes.begin(), bytes.end()});
}

std::string FromBinary(const json& stored) { return {stored.get_binary().begin(), stored.get_binary().end()}; }

json Encode(const format::Key& key) {
  const auto* bytes = std::get_if<std::string>(&key);
  return bytes != nullptr ? ToBinary(*bytes) : json(std::get<int64_t>(key));
}

format::Key DecodeKey(const json& stored) {
  return stored.is_binary() ? format::Key(FromBinary(stored)) : format::Key(stored.get<int64_t>());
}

json Encode(const format::Column& column) {
  json children = json::array();
  for (const format::Column& child : column.children) children.push_back(Encode(child));
  return {{"kind", column.kind},
          {"values", column.values},
          {"nulls", column.nulls},
          {"bytes", ToBinary(column.bytes)},
          {"children", std::move(children)}};
}

format::Column DecodeValues(const json& stored) {
  format::Column column{.kind = stored.at("kind"),
                        .values = stored.at("values"),
                        .nulls = stored.at("nulls"),
                        .bytes = FromBinary(stored.at("bytes"))};
  for (const json& child : stored.at("children")) column.children.push_back(DecodeValues(child));
  return column;
}

json Encode(const MergeRule& rule) {
  return json::array(
      {rule.function, Encode(rule.zero), Encode(rule.lowest), Encode(rule.highest), rule.is_single_precision});
}

MergeRule DecodeMergeRule(const json& stored) {
  return {stored.at(0), DecodeKey(stored.at(1)), DecodeKey(stored.at(2)), DecodeKey(stored.at(3)), stored.at(4)};
}

json Encode(const ColumnDefinition& column) {
  return {{"id", column.id},
          {"name", column.name},
          {"type", column.sql_type},
          {"not_null", column.not_null},
          {"default", column.default_sql},
          {"bloom", column.has_bloom_filter},
          {"backfill", Encode(column.backfill)},
          {"serialized", ToBinary(column.serialized)},
          {"merge", Encode(column.merge)}};
}

ColumnDefinition DecodeColumn(const json& stored) {
  return {.id = stored.at("id"),
          .name = stored.at("name"),
          .sql_type = stored.at("type"),
          .not_null = stored.at("not_null"),
          .default_sql = stored.at("default"),
          .has_bloom_filter = stored.at("bloom"),
          .backfill = DecodeValues(stored.at("backfill")),
          .serialized = FromBinary(stored.at("serialized")),
          .merge = DecodeMergeRule(stored.at("merge"))};
}

json Encode(const RollupDefinition& rollup) {
  return json::array({rollup.id, rollup.schema, rollup.name, rollup.sql, rollup.time_zone, rollup.sorted_by});
}

RollupDefinition DecodeRollup(const json& stored) {
  return {stored.at(0), stored.at(1), stored.at(2), stored.at(3), stored.at(4), stored.at(5)};
}

json Encode(const Lineage& lineage) {
  return json::array({lineage.origin, lineage.is_replica, lineage.source, lineage.is_deposed});
}

Lineage LineageOf(const json& object) {
  const auto stored = object.find("lineage");
  return stored == object.end() ? Lineage() : Lineage{stored->at(0), stored->at(1), stored->at(2), stored->at(3)};
}

json Encode(const IndexDefinition& index) {
  return {{"name", index.name}, {"column", index.column}, {"method", index.spec.method}, {"path", index.spec.path}};
}

IndexDefinition DecodeIndex(const json& stored) {
  return {stored.at("name"), stored.at("column"), {stored.at("method"), stored.at("path")}};
}

json Encode(const TableDefinition& table) {
  json indexes = json::array();
  for (const IndexDefinition& index : table.indexes) indexes.push_back(Encode(index));
  json rollups = json::array();
  for (const RollupDefinition& rollup : table.rollups) rollups.push_back(Encode(rollup));
  json columns = json::array();
  for (const ColumnDefinition& column : table.columns) columns.push_back(Encode(column));
  return {{"change", "table"},
          {"id", table.id},
          {"lineage", Encode(table.lineage)},
          {"schema", table.schema},
          {"name", table.name},
          {"columns", std::move(columns)},
          {"partition_by", table.partition_by},
          {"sorted_by", table.sorted_by},
          {"primary_key", table.primary_key},
          {"indexes", std::move(indexes)},
          {"resident", table.is_resident},
          {"rules", table.rules},
          {"streams", table.streams},
          {"external", table.external},
          {"rollups", std::move(rollups)},
          {"tablet_rows", table.tablet_rows},
          {"encoding", table.forced_encoding ? format::EncodingName(*table.forced_encoding) : "auto"},
          {"next_column_id", table.next_column_id}};
}

TableDefinition DecodeTable(const json& stored) {
  TableDefinition table{.id = stored.at("id"),
                        .schema = stored.at("schema"),
                        .name = stored.at("name"),
                        .partition_by = stored.at("partition_by"),
                        .sorted_by = stored.at("sorted_by"),
                        .primary_key = stored.at("primary_key"),
                        .is_resident = stored.at("resident"),
                        .rules = stored.at("rules"),
                        .streams = stored.at("streams"),
                        .tablet_rows = stored.at("tablet_rows"),
                        .forced_encoding = format::ParseEncoding(stored.at("encoding").get<std::string>()),
                        .next_column_id = stored.at("next_column_id")};
  table.external = stored.value("external", table.external);
  for (const json& rollup : stored.value("rollups", json::array())) table.rollups.push_back(DecodeRollup(rollup));
  for (const json& index : stored.value("indexes", json::array())) table.indexes.push_back(DecodeIndex(index));
  table.lineage = LineageOf(stored);
  for (const json& column : stored.at("columns")) table.columns.push_back(DecodeColumn(column));
  return table;
}

// An array, since there is one of these for each column of each tablet. Those of its children come last.
json Encode(const format::ColumnSummary& column) {
  json stored = json::array({column.id, column.null_count, column.has_bounds, Encode(column.minimum),
                             Encode(column.maximum), column.longest_value_bytes, ToBinary(column.distinct.registers),
                             column.stored_bytes, column.encoding});
  for (const format::ColumnSummary& child : column.children) stored.push_back(Encode(child));
  return stored;
}

format::ColumnSummary DecodeSummary(const json& stored) {
  format::ColumnSummary column{.id = stored.at(0),
                               .null_count = stored.at(1),
                               .has_bounds = stored.at(2),
                               .minimum = DecodeKey(stored.at(3)),
                               .maximum = DecodeKey(stored.at(4)),
                               .longest_value_bytes = stored.at(5),
                               .stored_bytes = stored.at(7),
                               .encoding = stored.at(8)};
  const auto& registers = stored.at(6).get_binary();
  std::copy_n(registers.begin(), std::min(registers.size(), column.distinct.registers.size()),
              column.distinct.registers.begin());
  for (size_t child = 9; child < stored.size(); ++child) column.children.push_back(DecodeSummary(stored[child]));
  return column;
}

json Encode(const TabletAdded& added) {
  json partition = json::array();
  for (const auto& value : added.tablet.partition) partition.push_back(value ? Encode(*value) : json());
  json columns = json::array();
  for (const format::ColumnSummary& column : added.tablet.summary.columns) columns.push_back(Encode(column));
  json stored = {{"change", "tablet"},
                 {"table", added.table},
                 {"id", added.tablet.id},
                 {"file", added.tablet.file},
                 {"fingerprint", added.tablet.fingerprint},
                 {"partition", std::move(partition)},
                 {"rows", added.tablet.summary.rows},
                 {"bytes", added.tablet.summary.file_bytes},
                 {"columns", std::move(columns)}};
  if (const auto& external = added.tablet.external) {
    stored["external"] = json::array({external->version, external->is_folder});
  }
  return stored;
}

TabletAdded DecodeTablet(const json& stored) {
  TabletRecord tablet{.file = stored.at("file"),
                      .summary = {.rows = stored.at("rows"), .file_bytes = stored.at("bytes")},
                      .fingerprint = stored.at("fingerprint"),
                      .id = stored.at("id")};
  for (const json& value : stored.at("partition")) {
    tablet.partition.push_back(value.is_null() ? std::nullopt : std::optional(DecodeKey(value)));
  }
  for (const json& column : stored.at("columns")) tablet.summary.columns.push_back(DecodeSummary(column));
  if (const auto external = stored.find("external"); external != stored.end()) {
    tablet.external = {.version = external->at(0), .is_folder = external->at(1)};
  }
  return {stored.at("table"), std::move(tablet)};
}

json Encode(const SchemaDefinition& schema) {
  return {{"change", "schema"}, {"id", schema.id}, {"name", schema.name}, {"lineage", Encode(schema.lineage)}};
}

json Encode(const ViewDefinition& view) {
  json stored = {{"change", "view"},
                 {"id", view.id},
                 {"schema", view.schema},
                 {"name", view.name},
                 {"sql", view.sql},
                 {"serialized", ToBinary(view.serialized)},
                 {"lineage", Encode(view.lineage)}};
  if (!view.virtual_table.empty()) stored["virtual_table"] = ToBinary(view.virtual_table);
  return stored;
}

json Encode(const ObjectDropped& drop) { return {{"change", "drop"}, {"id", drop.id}}; }

json Encode(const TabletRemoved& removed) {
  return {{"change", "removal"}, {"table", removed.table}, {"id", removed.tablet}, {"external", removed.is_external}};
}

json Encode(const RowsDeleted& deleted) {
  return {{"change", "deletion"},
          {"table", deleted.table},
          {"tablet", deleted.origin.tablet},
          {"first_row", deleted.origin.row},
          {"rows", ToBinary(deleted.rows.Encode())}};
}

json Encode(const BufferFlushed& flush) {
  return {{"change", "flush"}, {"table", flush.table}, {"end_row", flush.end_row}, {"sequence", flush.sequence}};
}

json Encode(const Mark& mark) {
  return {{"change", "mark"},
          {"table", mark.table},
          {"name", ToBinary(mark.name)},
          {"value", ToBinary(mark.value)},
          {"expires", mark.expires},
          {"sequence", mark.sequence}};
}

std::optional<Change> Decode(const json& stored) {
  const std::string kind = stored.at("change");
  if (kind == "removal") return TabletRemoved{stored.at("table"), stored.at("id"), stored.value("external", false)};
  if (kind == "flush") return BufferFlushed{stored.at("table"), stored.at("end_row"), stored.at("sequence")};
  if (kind == "deletion") {
    return RowsDeleted{stored.at("table"),
                       {stored.at("tablet"), stored.at("first_row")},
                       RowSet::Decode(FromBinary(stored.at("rows")))};
  }
  if (kind == "mark") {
    return Mark{stored.at("table"), FromBinary(stored.at("name")), FromBinary(stored.at("value")), stored.at("expires"),
                stored.at("sequence")};
  }
  if (kind == "tablet") return DecodeTablet(stored);
  if (kind == "table") return DecodeTable(stored);
  if (kind == "schema") return SchemaDefinition{stored.at("id"), stored.at("name"), LineageOf(stored)};
  if (kind == "drop") return ObjectDropped{stored.at("id")};
  if (kind != "view") return std::nullopt;
  return ViewDefinition{stored.at("id"),
                        stored.at("schema"),
                        stored.at("name"),
                        stored.at("sql"),
                        FromBinary(stored.at("serialized")),
                        stored.contains("virtual_table") ? FromBinary(stored.at("virtual_table")) : "",
                        LineageOf(stored)};
}

}  // namespace

std::string EncodeChange(const Change& change) {
  std::string bytes;
  json::to_msgpack(std::visit([](const auto& alternative) { return Encode(alternative); }, change), bytes);
  bytes += Checksum(bytes);
  return bytes;
}

std::optional<Change> DecodeChange(std::string_view bytes) {
  if (bytes.size() < kChecksumBytes) return std::nullopt;
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (!bytes.ends_with(Checksum(body))) return std::nullopt;
  try {
    return Decode(json::from_msgpack(body));
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace fulmar::catalog
