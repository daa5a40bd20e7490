#include "server/postgres/type_oids.h"

#include <algorithm>
#include <array>

namespace fulmar::server::postgres {
namespace {

using sql::TypeId;

struct Entry {
  TypeId id;
  Oid oid;
  Oid array_oid;
  int16_t size;
};

// The first entry for a TypeId is the one that results have.
constexpr std::array kTypes = std::to_array<Entry>({
    {TypeId::kBoolean, 16, 1000, 1},     {TypeId::kInt16, 21, 1005, 2},         {TypeId::kInt32, 23, 1007, 4},
    {TypeId::kInt64, 20, 1016, 8},       {TypeId::kFloat, 700, 1021, 4},        {TypeId::kDouble, 701, 1022, 8},
    {TypeId::kNumeric, 1700, 1231, -1},  {TypeId::kText, 25, 1009, -1},         {TypeId::kBlob, 17, 1001, -1},
    {TypeId::kBits, 1562, 1563, -1},     {TypeId::kUuid, 2950, 2951, 16},       {TypeId::kJson, 114, 199, -1},
    {TypeId::kDate, 1082, 1182, 4},      {TypeId::kTime, 1083, 1183, 8},        {TypeId::kTimeTz, 1266, 1270, 12},
    {TypeId::kTimestamp, 1114, 1115, 8}, {TypeId::kTimestampTz, 1184, 1185, 8}, {TypeId::kInterval, 1186, 1187, 16},
    {TypeId::kUnknown, 705, 705, -2},    {TypeId::kText, 1043, 1015, -1},  // varchar
    {TypeId::kText, 1042, 1014, -1},                                       // bpchar
    {TypeId::kText, 19, 1003, 64},                                         // name
    {TypeId::kText, 18, 1002, 1},                                          // "char"
    {TypeId::kInt32, 26, 1028, 4},                                         // oid
    {TypeId::kBits, 1560, 1561, -1},                                       // bit
    {TypeId::kJson, 3802, 3807, -1},                                       // jsonb
});

const Entry& EntryOf(sql::Type type) { return *std::ranges::find(kTypes, type.id, &Entry::id); }

}  // namespace

Oid OidOf(sql::Type type) { return type.is_array ? EntryOf(type).array_oid : EntryOf(type).oid; }

sql::Type TypeOf(Oid oid) {
  const auto* entry =
      std::ranges::find_if(kTypes, [&](Entry each) { return each.oid == oid || each.array_oid == oid; });
  return entry == kTypes.end() ? sql::Type() : sql::Type{.id = entry->id, .is_array = entry->oid != oid};
}

int16_t SizeOf(sql::Type type) { return type.is_array ? int16_t{-1} : EntryOf(type).size; }

int32_t ModifierOf(sql::Type type) { return type.precision == 0 ? -1 : (type.precision << 16) + type.scale + 4; }

}  // namespace fulmar::server::postgres
