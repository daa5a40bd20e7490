#include "sql/session/row_writer.h"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/main/appender.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "sql/access/session_rights.h"
#include "sql/catalog/attach.h"
#include "sql/catalog/table_access.h"
#include "sql/errors.h"
#include "sql/session/client_csv.h"
#include "sql/session/parse.h"
#include "sql/session/results.h"
#include "sql/session/values.h"

namespace fulmar::sql {
namespace {

constexpr size_t kMaxPendingBytes = size_t{8} << 20;
constexpr const char* kStagedRows = "fulmar_copied_rows";

// Rows are converted as they come and staged in a collection, which spills when memory is short. One INSERT then
// stores them all, so a client that is slow to send holds no thread and no part of a tablet.
class StagingWriter final : public RowWriter {
 public:
  StagingWriter(Connection& connection, action::CopyIn target, ClientCopy copy)
      : connection_(connection),
        context_(connection.Context()),
        target_(std::move(target)),
        copy_(std::move(copy)),
        bound_(BindTarget()),
        columns_(ClientColumns(bound_.names, bound_.types)),
        staged_(duckdb::BufferManager::GetBufferManager(context_), bound_.types) {
    // A target that can't be written to is refused before the client sends any data.
    BindColumns(context_, *InsertStatement(), {});
    const duckdb::TableCatalogEntry& table = TargetTable();
    if (table.ParentCatalog().GetName() == kDatabaseName) {
      access::Require(context_, access::Privilege::kWrite, access::Object::Of(DefinitionOf(table)));
    }
    ReadRequiredColumns(table);
    copy_.force_not_null.CheckAgainst(columns_);
  }

  ~StagingWriter() override {
    if (!is_finished_) connection_.Fail();
  }

  const std::vector<Column>& Columns() const override { return columns_; }

  void Append(std::span<const Value> row, uint64_t line) override {
    const size_t first = lines_.size() * columns_.size();
    if (pending_.size() < first + row.size()) pending_.resize(first + row.size());
    for (size_t column = 0; column < row.size(); ++column) {
      pending_[first + column] = row[column];
      pending_bytes_ += ApproximateBytes(row[column]);
    }
    lines_.push_back(line);
    if (lines_.size() == STANDARD_VECTOR_SIZE || pending_bytes_ > kMaxPendingBytes) CheckRows();
  }

  void CheckRows() override {
    connection_.Attempt(execution_, [&] { StagePending(); });
  }

  void ReadCsv(const std::filesystem::path& file, const RecordHandler& handle) override {
    ReadClientCsv(connection_, execution_, copy_, columns_, file, handle);
  }

  uint64_t Finish() override {
    return connection_.Attempt(execution_, [&] {
      StagePending();
      const auto insert = connection_.Submit(InsertStatement());
      insert->Complete();
      ThrowIfError(*insert);
      const uint64_t row_count = ChangedRows(*insert).value_or(0);
      connection_.EndStatement();
      is_finished_ = true;
      return row_count;
    });
  }

 private:
  static size_t ApproximateBytes(const Value& value) {
    if (const auto* text = std::get_if<std::string>(&value)) return text->size();
    size_t bytes = sizeof(Value);
    if (const auto* list = std::get_if<List>(&value)) {
      for (const Value& element : *list) bytes += ApproximateBytes(element);
    }
    return bytes;
  }

  BoundColumns BindTarget() const {
    const std::string columns = target_.columns.empty() ? "*" : target_.columns;
    // A SELECT would need the right to read the table.
    const std::string insert = fmt::format("INSERT INTO {} DEFAULT VALUES RETURNING {}", target_.table, columns);
    return BindColumns(context_, *ParseQuery(context_, insert).tree, {});
  }

  duckdb::unique_ptr<duckdb::SQLStatement> InsertStatement() {
    const std::string columns = target_.columns.empty() ? "" : "(" + target_.columns + ")";
    return duckdb::BaseAppender::ParseStatement(
        context_, duckdb::BaseAppender::GetColumnDataTableRef(staged_, kStagedRows, {}),
        fmt::format("INSERT INTO {} {} FROM {}", target_.table, columns, kStagedRows), kStagedRows);
  }

  duckdb::TableCatalogEntry& TargetTable() const {
    duckdb::QualifiedName name = duckdb::QualifiedName::Parse(target_.table);
    duckdb::Binder::BindSchemaOrCatalog(context_, name);
    return duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(context_, name);
  }

  // The INSERT would refuse a NULL too, but could not give its line.
  void ReadRequiredColumns(const duckdb::TableCatalogEntry& table) {
    duckdb::identifier_set_t required;
    for (const auto& constraint : table.GetConstraints()) {
      if (constraint->type != duckdb::ConstraintType::NOT_NULL) continue;
      required.insert(table.GetColumn(constraint->Cast<duckdb::NotNullConstraint>().index).Name());
    }
    for (const duckdb::Identifier& name : bound_.names) is_required_.push_back(required.contains(name));
  }

  const Value& Pending(size_t row, size_t column) const { return pending_[row * columns_.size() + column]; }

  void StagePending() {
    if (lines_.empty()) return;
    duckdb::DataChunk chunk;
    chunk.Initialize(context_, bound_.types);
    std::vector<size_t> slow_columns;
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (!TryCastText(column, chunk.data[column])) slow_columns.push_back(column);
    }
    // Row by row, so that the error is about the first bad line.
    for (size_t row = 0; row < lines_.size(); ++row) {
      for (const size_t column : slow_columns) chunk.data[column].Append(Convert(row, column));
    }
    chunk.SetChildCardinality(lines_.size());
    staged_.Append(chunk);
    if (pending_bytes_ > kMaxPendingBytes) pending_.clear();
    lines_.clear();
    pending_bytes_ = 0;
  }

  // Converts a whole column at once if it is all text that can be cast, or else does nothing.
  bool TryCastText(size_t column, duckdb::Vector& target) const {
    const TypeId id = columns_[column].type.id;
    if (id == TypeId::kBlob || (id == TypeId::kJson && !target.GetType().IsJSONType())) return false;
    duckdb::Vector texts(duckdb::LogicalType::VARCHAR);
    auto* data = duckdb::FlatVector::GetDataMutable<duckdb::string_t>(texts);
    for (size_t row = 0; row < lines_.size(); ++row) {
      const auto* text = std::get_if<std::string>(&Pending(row, column));
      if (text != nullptr && duckdb::Value::StringIsValid(*text)) {
        data[row] = duckdb::string_t(text->data(), static_cast<uint32_t>(text->size()));
      } else if (Pending(row, column).IsNull() && !is_required_[column]) {
        duckdb::FlatVector::SetNull(texts, row, true);
      } else {
        return false;
      }
    }
    duckdb::FlatVector::SetSize(texts, lines_.size());
    duckdb::Vector converted(target.GetType());
    try {
      duckdb::VectorOperations::Cast(context_, texts, converted, lines_.size());
    } catch (const duckdb::Exception&) {
      return false;
    }
    target.Append(converted, lines_.size());
    return true;
  }

  duckdb::Value Convert(size_t row, size_t column) const {
    const Value& value = Pending(row, column);
    const duckdb::LogicalType& type = bound_.types[column];
    try {
      if (value.IsNull() && is_required_[column]) {
        throw Error(sqlstate::kNotNullViolation, "null value violates not-null constraint");
      }
      duckdb::Value converted = ToSqlValue(context_, value, columns_[column].type, type);
      return converted.type() == type ? converted : CastValue(context_, converted, type);
    } catch (const Error& error) {
      throw copy_.ErrorAt(lines_[row], columns_[column].name, error);
    } catch (const duckdb::Exception& exception) {
      throw copy_.ErrorAt(lines_[row], columns_[column].name, FromDuckDb(duckdb::ErrorData(exception)));
    }
  }

  Connection& connection_;
  duckdb::ClientContext& context_;
  Execution execution_{.is_admitted = true};  // A COPY is refused, if at all, before its data is sent.
  action::CopyIn target_;
  ClientCopy copy_;
  BoundColumns bound_;
  std::vector<Column> columns_;
  std::vector<bool> is_required_;
  duckdb::ColumnDataCollection staged_;
  bool is_finished_ = false;

  // The rows that are not staged yet, and the line of each.
  List pending_;
  std::vector<uint64_t> lines_;
  size_t pending_bytes_ = 0;
};

}  // namespace

std::unique_ptr<RowWriter> MakeRowWriter(Connection& connection, const action::CopyIn& target, const ClientCopy& copy) {
  return std::make_unique<StagingWriter>(connection, target, copy);
}

}  // namespace fulmar::sql
