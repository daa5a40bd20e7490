// An id's high bits are a hash of the metric's name, so a metric's samples lie together, and a join with its series
// prunes by their range. The low bits are a hash of the labels. An id that another series has, as its checksum shows,
// is passed over for the next. These hashes are stored, so they must never change.
#include "sql/monitoring/series_ids.h"

#include <numeric>
#include <unordered_map>

#include "format/hash.h"
#include "sql/monitoring/sample_tables.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;

// Few enough together that a client which reads numbers as doubles keeps an id exactly.
constexpr int kNameBits = 18;
constexpr int kLabelBits = 34;
constexpr int kHashBits = 64;
// No UTF-8 text has it.
constexpr char kSeparator = '\xff';

struct Identity {
  explicit Identity(const Series& series) {
    std::string text(series.name);
    for (const Label& label : series.labels) {
      text.append(1, kSeparator).append(label.name).append(1, kSeparator).append(label.value);
    }
    id = static_cast<int64_t>(format::HashBytes(series.name) >> (kHashBits - kNameBits) << kLabelBits |
                              format::HashBytes(text) >> (kHashBits - kLabelBits));
    checksum = static_cast<int64_t>(format::HashBytes(text + kSeparator));
  }

  int64_t id = 0;
  int64_t checksum = 0;
};

duckdb::Value MapOf(std::span<const Label> labels) {
  duckdb::vector<duckdb::Value> names;
  duckdb::vector<duckdb::Value> values;
  for (const Label& label : labels) {
    names.emplace_back(std::string(label.name));
    values.emplace_back(std::string(label.value));
  }
  return duckdb::Value::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR, std::move(names), std::move(values));
}

class Registrar {
 public:
  Registrar(Connection& connection, const std::string& schema, std::span<const Series> series)
      : connection_(connection), schema_(schema), series_(series), identities_(series.begin(), series.end()) {}

  std::vector<int64_t> Register() && {
    std::vector<size_t> all(series_.size());
    std::iota(all.begin(), all.end(), 0);
    for (std::vector<size_t> unplaced = all; !unplaced.empty();) unplaced = Place(unplaced);
    rows_.InsertInto(schema_, kSeriesTable);
    return IdsOf(all);
  }

 private:
  std::vector<int64_t> IdsOf(std::span<const size_t> indexes) const {
    std::vector<int64_t> ids;
    for (const size_t index : indexes) ids.push_back(identities_[index].id);
    return ids;
  }

  // Returns those whose id is taken, with their next one to try.
  std::vector<size_t> Place(std::span<const size_t> indexes) {
    const SeriesRows stored(connection_, schema_, kSeriesTable, IdsOf(indexes));
    const std::vector<std::optional<int64_t>> checksums = stored.Read("checksum", LogicalType::BIGINT);
    std::vector<size_t> unplaced;
    for (size_t i = 0; i < indexes.size(); ++i) {
      Identity& identity = identities_[indexes[i]];
      if (stored.Has(i) ? checksums[i] == identity.checksum : Claim(identity, series_[indexes[i]])) continue;
      ++identity.id;
      unplaced.push_back(indexes[i]);
    }
    return unplaced;
  }

  // Fails if another new series has claimed the id.
  bool Claim(const Identity& identity, const Series& series) {
    const auto [claim, is_first] = claims_.try_emplace(identity.id, identity.checksum);
    if (is_first) {
      rows_.Add({duckdb::Value::BIGINT(identity.id), duckdb::Value(std::string(series.name)), MapOf(series.labels),
                 duckdb::Value::BIGINT(identity.checksum)});
    }
    return claim->second == identity.checksum;
  }

  Connection& connection_;
  const std::string& schema_;
  std::span<const Series> series_;
  std::vector<Identity> identities_;
  // The checksum of each id that is new.
  std::unordered_map<int64_t, int64_t> claims_;
  NewRows rows_{connection_,
                {{"series_id", LogicalType::BIGINT},
                 {"name", LogicalType::VARCHAR},
                 {"labels", LogicalType::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR)},
                 {"checksum", LogicalType::BIGINT}}};
};

}  // namespace

std::vector<int64_t> RegisterSeries(Connection& connection, const std::string& schema, std::span<const Series> series) {
  return Registrar(connection, schema, series).Register();
}

}  // namespace fulmar::sql
