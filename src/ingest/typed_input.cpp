#include <fmt/ranges.h>

#include <utility>

#include "ingest/input.h"

// Parquet files, Arrow files and queries: inputs whose columns have types of their own.
namespace fulmar::ingest {
namespace {

class TypedInput final : public Input {
 public:
  // The relation is `before`, then the paths, then `after`.
  TypedInput(const LoadContext& context, std::string input_name, std::string before, std::string input_path,
             std::string after)
      : before_(std::move(before)), after_(std::move(after)) {
    name = std::move(input_name);
    path = std::move(input_path);
    sql::Batch described;
    try {
      described = context.session.Query(fmt::format("DESCRIBE FROM {}{}{}", before_, path, after_));
    } catch (const Error& error) {
      throw InFile(name, error);
    }
    for (size_t row = 0; row < described.RowCount(); ++row) {
      columns.push_back({described.Row(row)[0].As<std::string>(), described.Row(row)[1].As<std::string>()});
    }
    spelling = {sql::DecimalMark::kLikelyPoint, context.functions.Moments().Order()};
  }

  std::string Records(const std::vector<std::string>& /*types*/, const std::string& paths) const override {
    std::vector<std::string> renamed;
    renamed.reserve(columns.size());
    // The casts change nothing. They keep files of different types from being read as one.
    for (size_t index = 0; index < columns.size(); ++index) {
      renamed.push_back(
          fmt::format("{}::{} AS c{}", sql::QuoteIdentifier(columns[index].name), columns[index].type, index));
    }
    return fmt::format("SELECT {} FROM {}{}{}", fmt::join(renamed, ", "), before_, paths, after_);
  }

 private:
  std::string before_;
  std::string after_;
};

}  // namespace

std::unique_ptr<Input> OpenParquet(const LoadContext& context, const InputFile& file) {
  // The values in folder names such as month=01 stay text, like any that a cast might change.
  return std::make_unique<TypedInput>(context, file.name, "read_parquet([", file.PathLiteral(),
                                      "], hive_types_autocast = false)");
}

std::unique_ptr<Input> OpenArrowFile(const LoadContext& context, const InputFile& file) {
  return std::make_unique<TypedInput>(context, file.name, "read_arrow(" + sql::QuoteLiteral(file.path.string()), "",
                                      ")");
}

std::unique_ptr<Input> OpenQuery(const LoadContext& context, const std::string& name, const std::string& query) {
  return std::make_unique<TypedInput>(context, name, "(" + query, "", ")");
}

}  // namespace fulmar::ingest
