#include "catalog/commit.h"

#include <algorithm>

namespace fulmar::catalog {

bool ChangesRows(const Change& change) {
  return std::visit([]<typename Kind>(const Kind& /*alternative*/) { return kChangesRows<Kind>; }, change);
}

bool MovesRows(std::span<const Change> changes) {
  return std::ranges::any_of(changes, [](const Change& change) {
    const auto* removed = std::get_if<TabletRemoved>(&change);
    return (removed != nullptr && !removed->is_external) || std::holds_alternative<BufferFlushed>(change);
  });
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
