#pragma once

#include <bit>
#include <boost/pfr/core.hpp>
#include <chrono>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/byte_codec.h"

// Plain structs as bytes, field by field. They carry no version: whoever stores them or sends them to another
// release adds one.
namespace fulmar {
namespace codec {

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept Duration = std::same_as<T, std::chrono::duration<typename T::rep, typename T::period>>;
template <typename T>
concept Moment = std::same_as<T, std::chrono::sys_time<typename T::duration>>;
template <typename T>
concept Map = requires { typename T::mapped_type; };

template <typename T>
concept Either = std::same_as<T, std::variant<std::variant_alternative_t<0, T>, std::variant_alternative_t<1, T>>>;

template <typename T>
void Put(const T& value, std::string& out) {
  if constexpr (std::is_floating_point_v<T>) {
    PutNumber(std::bit_cast<uint64_t>(double{value}), out);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    PutNumber(static_cast<uint64_t>(value), out);
  } else if constexpr (std::same_as<T, std::string>) {
    PutBytes(value, out);
  } else if constexpr (Duration<T>) {
    Put(value.count(), out);
  } else if constexpr (Moment<T>) {
    Put(value.time_since_epoch(), out);
  } else if constexpr (Optional<T>) {
    Put(value.has_value(), out);
    if (value) Put(*value, out);
  } else if constexpr (Either<T>) {
    Put(value.index(), out);
    std::visit([&](const auto& held) { Put(held, out); }, value);
  } else if constexpr (Map<T>) {
    Put(value.size(), out);
    for (const auto& [key, mapped] : value) {
      Put(key, out);
      Put(mapped, out);
    }
  } else if constexpr (std::ranges::range<T>) {
    Put(value.size(), out);
    for (const auto& element : value) Put(element, out);
  } else {
    boost::pfr::for_each_field(value, [&](const auto& field) { Put(field, out); });
  }
}

template <typename T>
T Take(ByteReader& in) {
  T value{};
  if constexpr (std::is_floating_point_v<T>) {
    value = std::bit_cast<double>(in.Number());
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(in.Number());
  } else if constexpr (std::same_as<T, std::string>) {
    value = in.Bytes();
  } else if constexpr (Duration<T>) {
    value = T(Take<typename T::rep>(in));
  } else if constexpr (Moment<T>) {
    value = T(Take<typename T::duration>(in));
  } else if constexpr (Optional<T>) {
    if (Take<bool>(in)) value = Take<typename T::value_type>(in);
  } else if constexpr (Either<T>) {
    value =
        Take<bool>(in) ? T(Take<std::variant_alternative_t<1, T>>(in)) : T(Take<std::variant_alternative_t<0, T>>(in));
  } else if constexpr (Map<T>) {
    for (uint64_t left = in.Number(); left > 0; --left) {
      auto key = Take<typename T::key_type>(in);
      value.emplace(std::move(key), Take<typename T::mapped_type>(in));
    }
  } else if constexpr (std::ranges::range<T>) {
    for (uint64_t left = in.Number(); left > 0; --left) value.push_back(Take<typename T::value_type>(in));
  } else {
    boost::pfr::for_each_field(value, [&]<typename Field>(Field& field) { field = Take<Field>(in); });
  }
  return value;
}

}  // namespace codec

template <typename T>
std::string EncodeFields(const T& value) {
  std::string bytes;
  codec::Put(value, bytes);
  return bytes;
}

// Throws sqlstate::kCorruptData if there are too few bytes or too many.
template <typename T>
T DecodeFields(std::string_view bytes) {
  ByteReader reader(bytes);
  T value = codec::Take<T>(reader);
  if (!reader.AtEnd()) throw Error(sqlstate::kCorruptData, "a record goes on past its end");
  return value;
}

}  // namespace fulmar
