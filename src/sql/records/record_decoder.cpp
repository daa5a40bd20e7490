#include "sql/records/record_decoder.h"

#include <algorithm>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/binder.hpp>
#include <optional>
#include <utf8proc_wrapper.hpp>

#include "catalog/snapshot.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/columns.h"
#include "sql/errors.h"
#include "sql/load/respell.h"
#include "sql/records/record_fault.h"

namespace fulmar::sql {
namespace {

using duckdb::Vector;

duckdb::unique_ptr<duckdb::Expression> BindDefault(duckdb::ClientContext& context, const RecordColumn& column) {
  if (!column.default_value) return nullptr;
  duckdb::ColumnDefinition definition(duckdb::Identifier(column.name), column.type);
  definition.SetDefaultValue(column.default_value->Copy());
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> bound;
  duckdb::Binder::CreateBinder(context)->BindDefaultValue(definition, bound, kDatabaseName,
                                                          std::string(catalog::kDefaultSchema));
  return std::move(bound.front());
}

Error InColumn(const RecordColumn& column, const Error& error) {
  return {error.State(), R"(column "{}": {})", column.name, error.what()};
}

}  // namespace

RecordColumn RecordColumn::Of(const duckdb::ColumnDefinition& parsed) {
  RecordColumn column{.name = parsed.Name().GetIdentifierName(), .type = parsed.Type()};
  if (parsed.HasDefaultValue()) column.default_value.reset(parsed.DefaultValue().Copy().release());
  return column;
}

RecordColumn RecordColumn::Of(const catalog::ColumnDefinition& stored) {
  RecordColumn column = Of(RestoreColumn(stored));
  column.not_null = stored.not_null;
  return column;
}

duckdb::child_list_t<duckdb::LogicalType> NamesAndTypes(std::span<const RecordColumn> columns) {
  duckdb::child_list_t<duckdb::LogicalType> list;
  for (const RecordColumn& column : columns) list.emplace_back(duckdb::Identifier(column.name), column.type);
  return list;
}

RecordDecoder::RecordDecoder(duckdb::ClientContext& context, std::vector<RecordColumn> columns,
                             const RecordRules& rules)
    : context_(context),
      columns_(std::move(columns)),
      rules_(rules),
      moments_(rules.date_format),
      texts_per_record_(rules.is_json ? 1 : columns_.size()) {
  duckdb::child_list_t<duckdb::LogicalType> fields;
  for (const RecordColumn& column : columns_) {
    defaults_.push_back(BindDefault(context, column));
    // In a field of text, a list or a struct is spelled as in SQL, which only the cast reads.
    const bool is_cast_whole = !rules.is_json && column.type.IsNested();
    fields.emplace_back(duckdb::Identifier(column.name), is_cast_whole ? duckdb::LogicalType::VARCHAR : column.type);
  }
  record_type_ = duckdb::LogicalType::STRUCT(std::move(fields));
  text_shape_ = TextShape(record_type_);
}

void RecordDecoder::Decode(std::span<const std::string_view> texts, const Accept& accept, const Reject& reject) const {
  const size_t count = texts.size() / texts_per_record_;
  for (size_t first = 0; first < count; first += STANDARD_VECTOR_SIZE) {
    context_.InterruptCheck();
    DecodeRun(texts, first, std::min<size_t>(count - first, STANDARD_VECTOR_SIZE), accept, reject);
  }
}

void RecordDecoder::DecodeRun(std::span<const std::string_view> texts, size_t first, size_t count, const Accept& accept,
                              const Reject& reject) const {
  std::optional<Error> fault;
  {
    duckdb::DataChunk rows;
    try {
      Convert(texts.subspan(first * texts_per_record_, count * texts_per_record_), rows);
    } catch (const Error& error) {
      if (!IsFaultOfRecord(error)) throw;
      fault = error;
    }
    if (!fault) return accept(first, rows);
  }
  if (count == 1) return reject(first, *fault);
  DecodeRun(texts, first, count / 2, accept, reject);
  DecodeRun(texts, first + count / 2, count - count / 2, accept, reject);
}

void RecordDecoder::Convert(std::span<const std::string_view> texts, duckdb::DataChunk& rows) const {
  const size_t count = texts.size() / texts_per_record_;
  Vector split(text_shape_, count);
  std::vector<std::vector<uint32_t>> lacking(columns_.size());
  if (rules_.is_json) {
    lacking = SplitJson(texts, record_type_, rules_.unknown_keys, split);
  } else {
    SplitFields(texts, split);
  }
  for (size_t column = 0; column < columns_.size(); ++column) {
    try {
      ConvertColumn(column, duckdb::StructVector::GetEntries(split)[column], lacking[column],
                    rows.data.emplace_back(columns_[column].type, count));
    } catch (const Error& error) {
      throw InColumn(columns_[column], error);
    } catch (const duckdb::Exception& exception) {
      throw InColumn(columns_[column], FromDuckDb(duckdb::ErrorData(exception)));
    }
  }
  rows.CheckCardinality(count);
}

// The vectors point into `fields`.
void RecordDecoder::SplitFields(std::span<const std::string_view> fields, Vector& texts) const {
  const size_t count = fields.size() / columns_.size();
  duckdb::FlatVector::SetSize(texts, count);
  for (size_t column = 0; column < columns_.size(); ++column) {
    Vector& target = duckdb::StructVector::GetEntries(texts)[column];
    duckdb::FlatVector::SetSize(target, count);
    auto* strings = duckdb::FlatVector::GetDataMutable<duckdb::string_t>(target);
    const bool is_nested = columns_[column].type.IsNested();
    for (size_t row = 0; row < count; ++row) {
      const std::string_view field = fields[row * columns_.size() + column];
      if (field.data() == nullptr || (is_nested && Trimmed(field).empty())) {
        duckdb::FlatVector::SetNull(target, row, true);
      } else if (duckdb::Utf8Proc::IsValid(field.data(), field.size())) {
        strings[row] = duckdb::string_t(field.data(), static_cast<uint32_t>(field.size()));
      } else {
        throw InColumn(columns_[column], Error(sqlstate::kBadEncoding, "the text is not UTF-8"));
      }
    }
  }
}

void RecordDecoder::ConvertColumn(size_t column, Vector& texts, std::span<const uint32_t> lacking,
                                  Vector& values) const {
  const size_t count = texts.size();
  Respell(texts, duckdb::StructType::GetChildType(record_type_, column),
          {.moments = moments_,
           .spelling = {rules_.decimal_mark, moments_.Order()},
           .type_is_chosen = true,
           .suggests_flags = false});
  duckdb::VectorOperations::Cast(context_, texts, values, count);
  duckdb::FlatVector::SetSize(values, count);
  if (defaults_[column] && !lacking.empty()) FillDefaults(column, lacking, values);
  if (columns_[column].not_null && duckdb::VectorOperations::HasNull(values)) {
    throw Error(sqlstate::kNotNullViolation, "there is no value, but the column is NOT NULL");
  }
}

// The defaults go after the values, and a selection puts them in their places.
void RecordDecoder::FillDefaults(size_t column, std::span<const uint32_t> lacking, Vector& values) const {
  const size_t count = values.size();
  duckdb::DataChunk no_columns;
  no_columns.SetCardinalityUnsafe(lacking.size());
  Vector defaults(columns_[column].type, lacking.size());
  duckdb::ExpressionExecutor(context_, *defaults_[column]).ExecuteExpression(no_columns, defaults);

  Vector both(columns_[column].type, count + lacking.size());
  both.Append(values, count);
  both.Append(defaults, lacking.size());
  duckdb::SelectionVector places(duckdb::idx_t{0}, count);
  for (size_t index = 0; index < lacking.size(); ++index) places.set_index(lacking[index], count + index);
  values.Slice(both, places, count);
}

}  // namespace fulmar::sql
