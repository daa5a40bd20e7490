#include "catalog/commit.h"

namespace fulmar::catalog {

ObjectId SubjectOf(const Change& change) {
  return std::visit(
      []<typename Kind>(const Kind& alternative) {
        if constexpr (std::is_same_v<Kind, TabletAdded>) {
          return alternative.table;
        } else {
          return alternative.id;
        }
      },
      change);
}

}  // namespace fulmar::catalog
