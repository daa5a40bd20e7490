#include "ingest/rows/receipt.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>

#include "sql/marks.h"

namespace fulmar::ingest {
namespace {

constexpr int kVersion = 1;
constexpr std::chrono::hours kLifetime{24};

std::string Digest(std::string_view body, std::string_view manner) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(body.data(), body.size(), XXH3_64bits(manner.data(), manner.size()));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

IdempotencyKey::IdempotencyKey(std::string key, std::string_view body, std::string_view manner)
    : key_(std::move(key)), digest_(Digest(body, manner)) {}

std::optional<Receipt> IdempotencyKey::Find(sql::Session& session, catalog::TableId table) const {
  const std::string mark = sql::ReadMark(session, table, MarkName());
  if (mark.empty()) return std::nullopt;
  const nlohmann::json kept = nlohmann::json::parse(mark);
  if (const int version = kept.at("version"); version > kVersion) {
    throw Error(sqlstate::kUnsupported, R"(the key "{}" is stored in version {}, and this release reads up to {})",
                key_, version, kVersion);
  }
  if (kept.at("digest") != digest_) {
    throw Error(kKeyReused, R"(the Idempotency-Key "{}" has been used with other data or options)", key_);
  }
  return Receipt{.rows = kept.at("rows"), .notes = kept.at("notes"), .is_replayed = true};
}

void IdempotencyKey::Keep(sql::Session& session, catalog::TableId table, const Receipt& receipt) const {
  const nlohmann::json kept{
      {"version", kVersion}, {"digest", digest_}, {"rows", receipt.rows}, {"notes", receipt.notes}};
  sql::SetMark(session,
               {.table = table,
                .name = MarkName(),
                .value = kept.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
                .expires = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + kLifetime)},
               /*expected=*/"");
}

}  // namespace fulmar::ingest
