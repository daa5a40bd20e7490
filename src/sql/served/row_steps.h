#pragma once

#include <memory>
#include <vector>

#include "sql/served/table_steps.h"

// The steps that order, cut and gather the current rows.
namespace fulmar::sql::served {

struct OrderKey {
  Register source = 0;
  bool descending = false;
  bool nulls_first = false;
};

// Rows that tie keep their order.
std::unique_ptr<Step> MakeOrderStep(std::vector<OrderKey> keys, RowLimit count);

// Each arm of a UNION ALL appends its `sources` to the same `targets`. After the last, those are the current rows.
struct UnionArm {
  std::vector<Register> sources;
  std::vector<Register> targets;
  bool is_first = false;
  bool is_last = false;
};

std::unique_ptr<Step> MakeUnionStep(UnionArm arm);

}  // namespace fulmar::sql::served
