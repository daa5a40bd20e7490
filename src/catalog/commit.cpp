#include "catalog/commit.h"

namespace fulmar::catalog {

bool ChangesRows(const Change& change) {
  return std::visit([]<typename Kind>(const Kind& /*alternative*/) { return kChangesRows<Kind>; }, change);
}

ObjectId SubjectOf(const Change& change) {
  return std::visit(
      []<typename Kind>(const Kind& alternative) {
        if constexpr (kChangesRows<Kind>) {
          return alternative.table;
        } else {
          return alternative.id;
        }
      },
      change);
}

}  // namespace fulmar::catalog
