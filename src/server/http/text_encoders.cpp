#include <array>
#include <utility>

#include "server/http/result_encoder.h"
#include "server/text_values.h"

namespace fulmar::server::http {
namespace {

// In the order of TypeId.
constexpr std::array kTypeNames{"unknown", "bool",   "int2",      "int4",        "int8",    "float4", "float8",
                                "numeric", "text",   "bytea",     "varbit",      "uuid",    "json",   "date",
                                "time",    "timetz", "timestamp", "timestamptz", "interval"};
static_assert(kTypeNames.size() == static_cast<size_t>(sql::TypeId::kInterval) + 1);

class JsonResult final : public ResultEncoder {
 public:
  explicit JsonResult(const std::vector<sql::Column>& columns) : columns_(columns), head_(R"({"columns":[)") {
    for (const sql::Column& column : columns) {
      if (&column != columns.data()) head_ += ',';
      head_ += fmt::format(R"({{"name":{},"type":"{}{}"}})", JsonString(column.name),
                           kTypeNames.at(static_cast<size_t>(column.type.id)), column.type.is_array ? "[]" : "");
    }
    head_ += R"(],"rows":[)";
  }

  std::string Rows(sql::Batch& batch) override {
    ReplaceWithText(batch, columns_);
    std::string text = std::exchange(head_, {});
    for (size_t i = 0; i < batch.values.size(); ++i) {
      const size_t column = i % batch.width;
      if (column == 0) text += std::exchange(has_rows_, true) ? ",\n[" : "\n[";
      text += ToJson(batch.values[i], columns_[column].type.id);
      text += column + 1 == batch.width ? ']' : ',';
    }
    return text;
  }

  std::string End(const sql::Result& result) override {
    const std::optional<uint64_t> count = result.RowCount();
    return fmt::format(R"({}],"command":{},"row_count":{}}})", head_, JsonString(result.Command()),
                       count ? std::to_string(*count) : "null") +
           "\n";
  }

 private:
  const std::vector<sql::Column>& columns_;
  std::string head_;  // Until it has been returned.
  bool has_rows_ = false;
};

class CsvResult final : public ResultEncoder {
 public:
  explicit CsvResult(const std::vector<sql::Column>& columns)
      : columns_(columns), csv_(columns), head_(columns.empty() ? "" : csv_.Header()) {}

  std::string Rows(sql::Batch& batch) override {
    ReplaceWithText(batch, columns_);
    return std::exchange(head_, {}) + csv_.Rows(batch);
  }

  std::string End(const sql::Result& /*result*/) override { return head_; }

 private:
  const std::vector<sql::Column>& columns_;
  CsvEncoder csv_;
  std::string head_;  // Until it has been returned.
};

}  // namespace

std::unique_ptr<ResultEncoder> MakeJsonEncoder(const std::vector<sql::Column>& columns) {
  return std::make_unique<JsonResult>(columns);
}

std::unique_ptr<ResultEncoder> MakeCsvEncoder(const std::vector<sql::Column>& columns) {
  return std::make_unique<CsvResult>(columns);
}

}  // namespace fulmar::server::http
