#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace apache::thrift::protocol {
class TProtocol;
}

namespace fulmar::replicate::hive {

using TextMap = std::map<std::string, std::string, std::less<>>;

// Any Thrift value. It needs no schema, so fields that Fulmar doesn't know are written as they were read.
//
// Reading is lenient: a missing field is an unset value, and a value read as another type is zero or empty.
class Value {
 public:
  using FieldId = int16_t;

  Value() = default;
  static Value Bool(bool flag);
  static Value Int16(int16_t number);
  static Value Int32(int32_t number);
  static Value Int64(int64_t number);
  static Value String(std::string_view text);
  static Value Strings(std::span<const std::string> texts);
  static Value StringMap(const TextMap& texts);
  // Of items of one type. An empty one is a list of structs.
  static Value List(std::vector<Value> items);
  static Value Struct(std::initializer_list<std::pair<FieldId, Value>> fields);

  // These throw Thrift's exceptions.
  static Value ReadStruct(apache::thrift::protocol::TProtocol& protocol);
  void Write(apache::thrift::protocol::TProtocol& protocol) const;
  // A struct in Thrift's JSON protocol. Throws sqlstate::kBadData.
  static Value FromJson(const std::string& json);

  bool IsSet() const { return type_ != 0; }
  int64_t Number() const { return number_; }
  const std::string& Text() const { return text_; }
  std::vector<std::string> Texts() const;
  TextMap ToTextMap() const;
  // A list's items, a struct's fields, or a map's keys and values in turn.
  std::span<const Value> Items() const { return items_; }
  std::span<Value> Items() { return items_; }
  // Of a struct's field.
  FieldId Id() const { return id_; }

  const Value& operator[](FieldId id) const;
  Value* Find(FieldId id);
  void Set(FieldId id, Value value);
  void Erase(FieldId id);

  // Whether the two say the same. Maps have no order, and an unset field is like one that is zero or empty, as
  // releases of Hive differ in which they send.
  bool IsLike(const Value& other) const;

 private:
  static Value Of(uint8_t type, int64_t number = 0);
  static Value Read(apache::thrift::protocol::TProtocol& protocol, uint8_t type);
  void ReadFields(apache::thrift::protocol::TProtocol& protocol);
  void ReadItems(apache::thrift::protocol::TProtocol& protocol);
  void WriteItems(apache::thrift::protocol::TProtocol& protocol) const;
  bool HasEntriesLike(const Value& other) const;

  // Thrift's TType.
  uint8_t type_ = 0;
  uint8_t key_type_ = 0;
  uint8_t item_type_ = 0;
  FieldId id_ = 0;
  int64_t number_ = 0;  // A double's bits too.
  std::string text_;
  std::vector<Value> items_;
};

}  // namespace fulmar::replicate::hive
