#pragma once

#include <duckdb/execution/physical_operator.hpp>
#include <utility>

#include "sql/write/write_target.h"

namespace fulmar::sql {

// A sink that asks DuckDB to feed it in the way that keeps its input's order.
class OrderedSink : public duckdb::PhysicalOperator {
 public:
  OrderedSink(duckdb::PhysicalPlan& plan, duckdb::vector<duckdb::LogicalType> output_types, duckdb::idx_t output_rows,
              InputOrder order)
      : PhysicalOperator(plan, duckdb::PhysicalOperatorType::EXTENSION, std::move(output_types), output_rows),
        order_(order) {}

  bool IsSink() const override { return true; }
  bool ParallelSink() const override { return order_ != InputOrder::kOneThread; }
  bool SinkOrderDependent() const override { return order_ != InputOrder::kAny; }
  duckdb::OperatorPartitionInfo RequiredPartitionInfo() const override {
    return duckdb::OperatorPartitionInfo(order_ == InputOrder::kBatches);
  }

 protected:
  InputOrder Order() const { return order_; }

 private:
  InputOrder order_;
};

}  // namespace fulmar::sql
