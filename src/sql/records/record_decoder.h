#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/parser/column_definition.hpp>
#include <duckdb/planner/expression.hpp>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/table_definition.h"
#include "sql/load/json_records.h"
#include "sql/load/moment_text.h"

namespace fulmar::sql {

struct RecordColumn {
  static RecordColumn Of(const duckdb::ColumnDefinition& parsed);
  static RecordColumn Of(const catalog::ColumnDefinition& stored);

  std::string name;
  duckdb::LogicalType type;
  bool not_null = false;
  // For a JSON record that lacks the key. Null for NULL.
  std::shared_ptr<const duckdb::ParsedExpression> default_value;
};

duckdb::child_list_t<duckdb::LogicalType> NamesAndTypes(std::span<const RecordColumn> columns);

struct RecordRules {
  // Whether a record is the text of one JSON object, or else one field for each column, with no data for NULL.
  bool is_json = false;
  UnknownKeys unknown_keys = UnknownKeys::kRefuse;
  DecimalMark decimal_mark = DecimalMark::kLikelyPoint;
  // As for MomentReader.
  std::string date_format;
};

// Turns records of text into typed rows, by the rules of a load. It is for one thread, and one transaction.
class RecordDecoder {
 public:
  // Given the rows of consecutive records, and the index of the first.
  using Accept = std::function<void(size_t first, duckdb::DataChunk& rows)>;
  using Reject = std::function<void(size_t record, const Error& reason)>;

  // Throws for a default that can't be computed.
  RecordDecoder(duckdb::ClientContext& context, std::vector<RecordColumn> columns, const RecordRules& rules);

  // Passes each record to one of the two, in order. Bad records are found by halving a chunk that has failed.
  void Decode(std::span<const std::string_view> texts, const Accept& accept, const Reject& reject) const;

 private:
  void DecodeRun(std::span<const std::string_view> texts, size_t first, size_t count, const Accept& accept,
                 const Reject& reject) const;
  void Convert(std::span<const std::string_view> texts, duckdb::DataChunk& rows) const;
  void SplitFields(std::span<const std::string_view> fields, duckdb::Vector& texts) const;
  void ConvertColumn(size_t column, duckdb::Vector& texts, std::span<const uint32_t> lacking,
                     duckdb::Vector& values) const;
  void FillDefaults(size_t column, std::span<const uint32_t> lacking, duckdb::Vector& values) const;

  duckdb::ClientContext& context_;
  std::vector<RecordColumn> columns_;
  RecordRules rules_;
  MomentReader moments_;
  size_t texts_per_record_;
  duckdb::LogicalType record_type_;
  duckdb::LogicalType text_shape_;
  // Null for a column without one.
  std::vector<duckdb::unique_ptr<duckdb::Expression>> defaults_;
};

}  // namespace fulmar::sql
