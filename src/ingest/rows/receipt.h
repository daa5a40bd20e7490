#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/table_definition.h"
#include "sql/session.h"

namespace fulmar::ingest {

// What became of one delivery of rows.
struct Receipt {
  uint64_t rows = 0;
  // What a load decided about the data.
  std::vector<std::string> notes;
  // Whether this is the receipt of an earlier delivery with the same key, and nothing was stored this time.
  bool is_replayed = false;
};

// Makes a delivery safe to repeat, by committing its receipt with its rows. A key belongs to one table.
class IdempotencyKey {
 public:
  // `manner` is all else that decides which rows the body gives.
  IdempotencyKey(std::string key, std::string_view body, std::string_view manner);

  // The receipt that has been committed under this key, if any. Throws kKeyReused if it was for other data.
  std::optional<Receipt> Find(sql::Session& session, catalog::TableId table) const;

  // Adds the receipt to the open transaction, whose commit conflicts if another has taken the key by then.
  void Keep(sql::Session& session, catalog::TableId table, const Receipt& receipt) const;

 private:
  std::string MarkName() const { return "idempotency/" + key_; }

  std::string key_;
  std::string digest_;
};

inline constexpr SqlState kKeyReused = "22F02";

}  // namespace fulmar::ingest
