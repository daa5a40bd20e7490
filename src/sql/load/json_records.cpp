#include "sql/load/json_records.h"

#include <algorithm>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/common/vector/list_vector.hpp>
#include <duckdb/common/vector/string_vector.hpp>
#include <duckdb/common/vector/struct_vector.hpp>
#include <memory>
#include <vector>
#include <yyjson.hpp>

#include "base/error.h"
#include "sql/load/json_document.h"

namespace fulmar::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using namespace duckdb_yyjson;  // NOLINT(google-build-using-namespace): a C library, whose names have their own prefix

// One for each row; null where the value is missing or is JSON's null.
using Values = std::vector<yyjson_val*>;

// What lies deeper than this is kept as JSON.
constexpr int kMaxDepth = 24;

// Where in a record some values are, and how they are read there.
struct Path {
  Path Inside(std::string_view key) const {
    return {keys.empty() ? std::string(key) : fmt::format("{}.{}", keys, key), unknown_keys};
  }

  std::string keys;
  UnknownKeys unknown_keys = UnknownKeys::kRefuse;
};

std::vector<std::string_view> TextsOf(const duckdb::Vector& records) {
  duckdb::UnifiedVectorFormat format;
  records.ToUnifiedFormat(format);
  std::vector<std::string_view> texts(records.size());
  for (duckdb::idx_t row = 0; row < texts.size(); ++row) {
    const duckdb::idx_t index = format.sel->get_index(row);
    if (!format.validity.RowIsValid(index)) throw Error(sqlstate::kBadData, "the record is not an object");
    const duckdb::string_t& text = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[index];
    texts[row] = {text.GetData(), text.GetSize()};
  }
  return texts;
}

class Documents {
 public:
  explicit Documents(std::span<const std::string_view> records) {
    for (const std::string_view text : records) {
      yyjson_read_err fault;
      // The text is written to only under a flag that is not given.
      documents_.emplace_back(
          yyjson_read_opts(const_cast<char*>(text.data()), text.size(), kJsonRecordFlags, nullptr, &fault));
      if (documents_.back() == nullptr) {
        if (fault.code == YYJSON_READ_ERROR_MEMORY_ALLOCATION) throw std::bad_alloc();
        throw Error(sqlstate::kBadData, "the record is not valid JSON: {} at byte {}", fault.msg, fault.pos + 1);
      }
      roots_.push_back(yyjson_doc_get_root(documents_.back().get()));
    }
  }

  const Values& Roots() const { return roots_; }

 private:
  std::vector<JsonDocument> documents_;
  Values roots_;
};

yyjson_val* UnlessNull(yyjson_val* value) { return yyjson_is_null(value) ? nullptr : value; }

template <typename Visit>
void ForEachElement(yyjson_val* array, Visit visit) {
  yyjson_arr_iter elements = yyjson_arr_iter_with(array);
  while (yyjson_val* element = yyjson_arr_iter_next(&elements)) visit(element);
}

template <typename Visit>
void ForEachMember(yyjson_val* object, Visit visit) {
  yyjson_obj_iter members = yyjson_obj_iter_with(object);
  size_t position = 0;
  while (yyjson_val* key = yyjson_obj_iter_next(&members)) visit(key, yyjson_obj_iter_get_val(key), position++);
}

void Profile(yyjson_val* value, const MomentReader& moments, int depth, ValueProfile& profile);

void ProfileMembers(yyjson_val* object, const MomentReader& moments, int depth, ValueProfile& profile) {
  std::vector<bool> seen;
  ForEachMember(object, [&](yyjson_val* key, yyjson_val* member, size_t position) {
    if (profile.Has(ValueProfile::kIrregular)) return;
    ValueProfile& child = profile.Child(TextOf(key), position);
    if (profile.children.size() > (depth == 0 ? kMaxColumns : kMaxFields)) profile.traits |= ValueProfile::kIrregular;
    if (depth > 0) {
      seen.resize(profile.children.size());
      auto was_seen = seen[&child - profile.children.data()];
      if (was_seen || child.name.empty()) profile.traits |= ValueProfile::kIrregular;
      was_seen = true;
    }
    Profile(member, moments, depth + 1, child);
  });
}

void Profile(yyjson_val* value, const MomentReader& moments, int depth, ValueProfile& profile) {
  if (yyjson_is_str(value)) {
    profile.AddString(TextOf(value), moments);
  } else if (yyjson_is_bool(value)) {
    profile.AddTyped(ValueProfile::kBoolean);
  } else if (yyjson_is_raw(value)) {
    if (const auto number = NumberText::Read(TextOf(value), '.')) {
      profile.AddNumber(*number,
                        number->has_mark || number->has_exponent ? ValueProfile::kFraction : ValueProfile::kInteger);
    } else {
      profile.AddTyped(IsNonFinite(TextOf(value)) ? ValueProfile::kNonFinite | ValueProfile::kFraction
                                                  : +ValueProfile::kText);
    }
  } else if (yyjson_is_ctn(value) && depth > kMaxDepth) {
    profile.traits |= ValueProfile::kIrregular;
  } else if (yyjson_is_arr(value)) {
    profile.traits |= ValueProfile::kList;
    ValueProfile& elements = profile.Child("", 0);
    ForEachElement(value, [&](yyjson_val* element) { Profile(element, moments, depth + 1, elements); });
  } else if (yyjson_is_obj(value)) {
    profile.traits |= ValueProfile::kObject;
    ProfileMembers(value, moments, depth, profile);
  }
}

void Fill(const Values& values, const LogicalType& type, const Path& path, duckdb::Vector& texts);

[[noreturn]] void RefuseShape(const Path& path, const LogicalType& type) {
  throw Error(sqlstate::kBadData, R"(the value of "{}" does not have the shape of {})", path.keys, type.ToString());
}

// For each field of a struct, its value in each object. JSON's null is kept, to tell it from a missing key.
std::vector<Values> MembersOf(const Values& values, const LogicalType& type, const Path& path) {
  const auto& fields = duckdb::StructType::GetChildTypes(type);
  std::vector<Values> members(fields.size(), Values(values.size()));
  for (size_t row = 0; row < values.size(); ++row) {
    if (values[row] == nullptr) continue;
    if (!yyjson_is_obj(values[row])) RefuseShape(path, type);
    ForEachMember(values[row], [&](yyjson_val* key, yyjson_val* member, size_t position) {
      const auto has_key = [&](const auto& field) {
        return EqualsIgnoringCase(field.first.GetIdentifierName(), TextOf(key));
      };
      if (position >= fields.size() || !has_key(fields[position])) {
        position = std::ranges::find_if(fields, has_key) - fields.begin();
      }
      if (position == fields.size() && path.unknown_keys == UnknownKeys::kIgnore) return;
      if (position == fields.size() || UnlessNull(members[position][row]) != nullptr) {
        throw Error(sqlstate::kBadData, R"(the key "{:.200}" {})", path.Inside(TextOf(key)).keys,
                    position == fields.size() ? "is not a field of " + type.ToString() : "is there twice");
      }
      members[position][row] = member;
    });
  }
  return members;
}

void FillStruct(std::vector<Values> members, const LogicalType& type, const Path& path, duckdb::Vector& texts) {
  const auto& fields = duckdb::StructType::GetChildTypes(type);
  for (size_t field = 0; field < fields.size(); ++field) {
    std::ranges::transform(members[field], members[field].begin(), UnlessNull);
    Fill(members[field], fields[field].second, path.Inside(fields[field].first.GetIdentifierName()),
         duckdb::StructVector::GetEntries(texts)[field]);
  }
}

// Lists come from arrays, and maps from objects.
void FillLists(const Values& values, const LogicalType& type, const Path& path, duckdb::Vector& texts) {
  const bool is_map = type.id() == LogicalTypeId::MAP;
  Values keys;
  Values elements;
  auto* entries = duckdb::FlatVector::GetDataMutable<duckdb::list_entry_t>(texts);
  for (size_t row = 0; row < values.size(); ++row) {
    const size_t first = elements.size();
    if (is_map && yyjson_is_obj(values[row])) {
      ForEachMember(values[row], [&](yyjson_val* key, yyjson_val* member, size_t /*position*/) {
        keys.push_back(key);
        elements.push_back(UnlessNull(member));
      });
    } else if (!is_map && yyjson_is_arr(values[row])) {
      ForEachElement(values[row], [&](yyjson_val* element) { elements.push_back(UnlessNull(element)); });
    } else if (values[row] != nullptr) {
      RefuseShape(path, type);
    }
    entries[row] = {first, elements.size() - first};
  }

  duckdb::ListVector::Reserve(texts, elements.size());
  duckdb::ListVector::SetListSize(texts, elements.size());
  duckdb::Vector& child = duckdb::ListVector::GetChildMutable(texts);
  if (is_map) {
    Fill(keys, LogicalType::VARCHAR, path, duckdb::StructVector::GetEntries(child)[0]);
    Fill(elements, duckdb::MapType::ValueType(type), path, duckdb::StructVector::GetEntries(child)[1]);
  } else {
    const bool is_array = type.id() == LogicalTypeId::ARRAY;
    Fill(elements, is_array ? duckdb::ArrayType::GetChildType(type) : duckdb::ListType::GetChildType(type), path,
         child);
  }
}

void FillTexts(const Values& values, const LogicalType& type, const Path& path, duckdb::Vector& texts) {
  const bool is_json = type.IsJSONType();
  auto* strings = duckdb::FlatVector::GetDataMutable<duckdb::string_t>(texts);
  for (size_t row = 0; row < values.size(); ++row) {
    yyjson_val* value = values[row];
    if (value == nullptr) continue;
    if (yyjson_is_raw(value) || (yyjson_is_str(value) && !is_json)) {
      strings[row] = duckdb::StringVector::AddString(texts, TextOf(value).data(), TextOf(value).size());
      continue;
    }
    if (yyjson_is_ctn(value) && type.id() != LogicalTypeId::VARCHAR) RefuseShape(path, type);
    size_t length = 0;
    const std::unique_ptr<char, FreeJson> written(yyjson_val_write(value, 0, &length));
    if (written == nullptr) throw std::bad_alloc();
    strings[row] = duckdb::StringVector::AddString(texts, written.get(), length);
  }
}

void Fill(const Values& values, const LogicalType& type, const Path& path, duckdb::Vector& texts) {
  duckdb::FlatVector::SetSize(texts, values.size());
  for (size_t row = 0; row < values.size(); ++row) {
    if (values[row] == nullptr) duckdb::FlatVector::ValidityMutable(texts).SetInvalid(row);
  }
  if (texts.GetType().id() == LogicalTypeId::STRUCT) {
    FillStruct(MembersOf(values, type, path), type, path, texts);
  } else if (texts.GetType().id() == LogicalTypeId::VARCHAR) {
    FillTexts(values, type, path, texts);
  } else {
    FillLists(values, type, path, texts);
  }
}

}  // namespace

void ProfileJson(const duckdb::Vector& records, const MomentReader& moments, ValueProfile& profile) {
  const Documents documents(TextsOf(records));
  for (yyjson_val* root : documents.Roots()) {
    if (yyjson_is_obj(root)) Profile(root, moments, 0, profile);
  }
}

void SplitJson(const duckdb::Vector& records, const LogicalType& type, duckdb::Vector& texts) {
  SplitJson(TextsOf(records), type, UnknownKeys::kRefuse, texts);
}

std::vector<std::vector<uint32_t>> SplitJson(std::span<const std::string_view> records, const LogicalType& type,
                                             UnknownKeys unknown_keys, duckdb::Vector& texts) {
  const Documents documents(records);
  if (!std::ranges::all_of(documents.Roots(), [](auto* value) { return yyjson_is_obj(value); })) {
    throw Error(sqlstate::kBadData, "the record is not an object");
  }
  const Path top{.unknown_keys = unknown_keys};
  std::vector<Values> members = MembersOf(documents.Roots(), type, top);
  std::vector<std::vector<uint32_t>> lacking(members.size());
  for (size_t field = 0; field < members.size(); ++field) {
    for (uint32_t row = 0; row < records.size(); ++row) {
      if (members[field][row] == nullptr) lacking[field].push_back(row);
    }
  }
  duckdb::FlatVector::SetSize(texts, records.size());
  FillStruct(std::move(members), type, top, texts);
  return lacking;
}

}  // namespace fulmar::sql
