#include "sql/load/read_arrow.h"

#include <duckdb/function/table/arrow.hpp>

#include "sql/errors.h"

namespace fulmar::sql {
namespace {

struct OpenerInfo final : duckdb::TableFunctionInfo {
  explicit OpenerInfo(OpenerFinder finder) : find(finder) {}

  OpenerFinder find;
};

class FileStreams final : public duckdb::ArrowScanFactory {
 public:
  FileStreams(ArrowOpener open, std::string path) : open_(std::move(open)), path_(std::move(path)) {}

  void GetSchema(ArrowSchema& schema) override {
    duckdb::ArrowSchemaWrapper read;
    Open()->GetSchema(read);
    schema = read.arrow_schema;
    read.arrow_schema.release = nullptr;
  }

  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> ProduceStream(
      duckdb::ArrowStreamParameters& /*parameters*/) override {
    return Open();
  }

 private:
  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> Open() const {
    auto stream = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
    CalledByDuckDb([&] { open_(path_, stream->arrow_array_stream); });
    return stream;
  }

  ArrowOpener open_;
  std::string path_;
};

// DuckDB's own functions for each step of the scan, some of which only a subclass may name.
struct ArrowScan : duckdb::ArrowTableFunction {
  using ArrowTableFunction::ArrowGetPartitionData;

  static duckdb::unique_ptr<duckdb::FunctionData> Bind(duckdb::ClientContext& context,
                                                       duckdb::TableFunctionBindInput& input,
                                                       duckdb::vector<duckdb::LogicalType>& types,
                                                       duckdb::vector<duckdb::Identifier>& names) {
    auto data = duckdb::make_uniq<duckdb::ArrowScanFunctionData>(
        duckdb::make_shared_ptr<FileStreams>(input.info->Cast<OpenerInfo>().find(context), input.inputs[0].ToString()));
    data->factory->GetSchema(data->schema_root.arrow_schema);
    PopulateArrowTableSchema(context, data->arrow_table, data->schema_root.arrow_schema);
    data->projection_pushdown_enabled = false;
    names = duckdb::StringsToIdentifiers(data->arrow_table.GetNames());
    types = data->all_types = data->arrow_table.GetTypes();
    if (types.empty()) ThrowForDuckDb(Error(sqlstate::kBadData, "it has no columns"));
    return data;
  }
};

}  // namespace

duckdb::TableFunction ReadArrowFunction(OpenerFinder find) {
  duckdb::TableFunction function("read_arrow", {duckdb::LogicalType::VARCHAR}, ArrowScan::ArrowScanFunction,
                                 ArrowScan::Bind, ArrowScan::ArrowScanInitGlobal, ArrowScan::ArrowScanInitLocal);
  function.get_partition_data = ArrowScan::ArrowGetPartitionData;
  function.function_info = duckdb::make_shared_ptr<OpenerInfo>(find);
  return function;
}

}  // namespace fulmar::sql
