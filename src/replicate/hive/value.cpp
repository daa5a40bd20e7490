#include "replicate/hive/value.h"

#include <thrift/protocol/TJSONProtocol.h>
#include <thrift/transport/TBufferTransports.h>

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace fulmar::replicate::hive {

namespace thrift = apache::thrift;
using thrift::protocol::TProtocol;
using thrift::protocol::TProtocolException;
using thrift::protocol::TType;
using enum thrift::protocol::TType;

namespace {

template <typename Number>
Number ReadNumber(TProtocol& protocol, uint32_t (TProtocol::*read)(Number&)) {
  Number number{};
  (protocol.*read)(number);
  return number;
}

}  // namespace

Value Value::Of(uint8_t type, int64_t number) {
  Value value;
  value.type_ = type;
  value.number_ = number;
  return value;
}

Value Value::Bool(bool flag) { return Of(T_BOOL, flag ? 1 : 0); }
Value Value::Int16(int16_t number) { return Of(T_I16, number); }
Value Value::Int32(int32_t number) { return Of(T_I32, number); }
Value Value::Int64(int64_t number) { return Of(T_I64, number); }

Value Value::String(std::string_view text) {
  Value value = Of(T_STRING);
  value.text_ = text;
  return value;
}

Value Value::Strings(std::span<const std::string> texts) {
  Value list = Of(T_LIST);
  list.item_type_ = T_STRING;
  for (const std::string& text : texts) list.items_.push_back(String(text));
  return list;
}

Value Value::StringMap(const TextMap& texts) {
  Value map = Of(T_MAP);
  map.key_type_ = map.item_type_ = T_STRING;
  for (const auto& [key, text] : texts) {
    map.items_.push_back(String(key));
    map.items_.push_back(String(text));
  }
  return map;
}

Value Value::List(std::vector<Value> items) {
  Value list = Of(T_LIST);
  list.item_type_ = items.empty() ? uint8_t{T_STRUCT} : items.front().type_;
  list.items_ = std::move(items);
  return list;
}

Value Value::Struct(std::initializer_list<std::pair<FieldId, Value>> fields) {
  Value value = Of(T_STRUCT);
  for (const auto& [id, field] : fields) value.Set(id, field);
  return value;
}

Value Value::ReadStruct(TProtocol& protocol) { return Read(protocol, T_STRUCT); }

Value Value::Read(TProtocol& protocol, uint8_t type) {
  const thrift::protocol::TInputRecursionTracker depth(protocol);
  Value value = Of(type);
  switch (type) {
    case T_BOOL:
      return Bool(ReadNumber<bool>(protocol, &TProtocol::readBool));
    case T_BYTE:
      return Of(type, ReadNumber(protocol, &TProtocol::readByte));
    case T_I16:
      return Of(type, ReadNumber(protocol, &TProtocol::readI16));
    case T_I32:
      return Of(type, ReadNumber(protocol, &TProtocol::readI32));
    case T_I64:
      return Of(type, ReadNumber(protocol, &TProtocol::readI64));
    case T_DOUBLE:
      return Of(type, std::bit_cast<int64_t>(ReadNumber(protocol, &TProtocol::readDouble)));
    case T_STRING:
      protocol.readString(value.text_);
      return value;
    case T_STRUCT:
      value.ReadFields(protocol);
      return value;
    case T_LIST:
    case T_SET:
    case T_MAP:
      value.ReadItems(protocol);
      return value;
    default:
      throw TProtocolException(TProtocolException::INVALID_DATA, fmt::format("no type has the number {}", type));
  }
}

void Value::ReadFields(TProtocol& protocol) {
  std::string name;
  protocol.readStructBegin(name);
  while (true) {
    TType type = T_STOP;
    FieldId id = 0;
    protocol.readFieldBegin(name, type, id);
    if (type == T_STOP) break;
    items_.push_back(Read(protocol, type));
    items_.back().id_ = id;
    protocol.readFieldEnd();
  }
  protocol.readStructEnd();
}

void Value::ReadItems(TProtocol& protocol) {
  TType key_type = T_STOP;
  TType item_type = T_STOP;
  uint32_t size = 0;
  if (type_ == T_MAP) protocol.readMapBegin(key_type, item_type, size);
  if (type_ == T_SET) protocol.readSetBegin(item_type, size);
  if (type_ == T_LIST) protocol.readListBegin(item_type, size);
  key_type_ = key_type;
  item_type_ = item_type;
  for (; size > 0; --size) {
    if (type_ == T_MAP) items_.push_back(Read(protocol, key_type));
    items_.push_back(Read(protocol, item_type));
  }
  if (type_ == T_MAP) protocol.readMapEnd();
  if (type_ == T_SET) protocol.readSetEnd();
  if (type_ == T_LIST) protocol.readListEnd();
}

void Value::Write(TProtocol& protocol) const {
  switch (type_) {
    case T_BOOL:
      protocol.writeBool(number_ != 0);
      break;
    case T_BYTE:
      protocol.writeByte(static_cast<int8_t>(number_));
      break;
    case T_I16:
      protocol.writeI16(static_cast<int16_t>(number_));
      break;
    case T_I32:
      protocol.writeI32(static_cast<int32_t>(number_));
      break;
    case T_I64:
      protocol.writeI64(number_);
      break;
    case T_DOUBLE:
      protocol.writeDouble(std::bit_cast<double>(number_));
      break;
    case T_STRING:
      protocol.writeString(text_);
      break;
    case T_STRUCT:
      protocol.writeStructBegin("");
      for (const Value& field : items_) {
        protocol.writeFieldBegin("", static_cast<TType>(field.type_), field.id_);
        field.Write(protocol);
        protocol.writeFieldEnd();
      }
      protocol.writeFieldStop();
      protocol.writeStructEnd();
      break;
    default:
      WriteItems(protocol);
  }
}

void Value::WriteItems(TProtocol& protocol) const {
  const auto item_type = static_cast<TType>(item_type_);
  const auto size = static_cast<uint32_t>(items_.size());
  if (type_ == T_MAP) protocol.writeMapBegin(static_cast<TType>(key_type_), item_type, size / 2);
  if (type_ == T_SET) protocol.writeSetBegin(item_type, size);
  if (type_ == T_LIST) protocol.writeListBegin(item_type, size);
  for (const Value& item : items_) item.Write(protocol);
  if (type_ == T_MAP) protocol.writeMapEnd();
  if (type_ == T_SET) protocol.writeSetEnd();
  if (type_ == T_LIST) protocol.writeListEnd();
}

Value Value::FromJson(const std::string& json) {
  const auto buffer = std::make_shared<thrift::transport::TMemoryBuffer>();
  try {
    buffer->write(reinterpret_cast<const uint8_t*>(json.data()), static_cast<uint32_t>(json.size()));
    thrift::protocol::TJSONProtocol protocol(buffer);
    return ReadStruct(protocol);
  } catch (const thrift::TException& error) {
    throw Error(sqlstate::kBadData, "an object is not in Thrift's JSON: {}", error.what());
  }
}

std::vector<std::string> Value::Texts() const {
  std::vector<std::string> texts;
  texts.reserve(items_.size());
  for (const Value& item : items_) texts.push_back(item.text_);
  return texts;
}

TextMap Value::ToTextMap() const {
  TextMap texts;
  for (size_t key = 0; key + 1 < items_.size(); key += 2) texts.emplace(items_[key].text_, items_[key + 1].text_);
  return texts;
}

const Value& Value::operator[](FieldId id) const {
  static const Value kUnset;
  const auto field = std::ranges::find(items_, id, &Value::id_);
  return type_ == T_STRUCT && field != items_.end() ? *field : kUnset;
}

Value* Value::Find(FieldId id) {
  const auto field = std::ranges::find(items_, id, &Value::id_);
  return field == items_.end() ? nullptr : &*field;
}

void Value::Set(FieldId id, Value value) {
  Erase(id);
  value.id_ = id;
  if (value.IsSet()) items_.push_back(std::move(value));
}

void Value::Erase(FieldId id) {
  std::erase_if(items_, [id](const Value& field) { return field.id_ == id; });
}

bool Value::IsLike(const Value& other) const {
  if (type_ == T_STRUCT || other.type_ == T_STRUCT) {
    return std::ranges::all_of(items_, [&](const Value& field) { return field.IsLike(other[field.id_]); }) &&
           std::ranges::all_of(other.items_,
                               [&](const Value& field) { return (*this)[field.id_].IsSet() || field.IsLike({}); });
  }
  if (number_ != other.number_ || text_ != other.text_ || items_.size() != other.items_.size()) return false;
  return type_ == T_MAP ? HasEntriesLike(other) : std::ranges::equal(items_, other.items_, &Value::IsLike);
}

bool Value::HasEntriesLike(const Value& other) const {
  if (key_type_ == T_STRING && item_type_ == T_STRING) return ToTextMap() == other.ToTextMap();
  for (size_t key = 0; key < items_.size(); key += 2) {
    size_t match = 0;
    while (match < items_.size() && !items_[key].IsLike(other.items_[match])) match += 2;
    if (match == items_.size() || !items_[key + 1].IsLike(other.items_[match + 1])) return false;
  }
  return true;
}

}  // namespace fulmar::replicate::hive
