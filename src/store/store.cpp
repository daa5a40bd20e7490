#include "store/store.h"

#include "base/error.h"

namespace fulmar::store {
namespace {

bool Holds(const Store& store, const std::string& name, std::string_view bytes) {
  try {
    return store.ReadOriginal(name).view == bytes;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void Store::WriteCold(const std::string& name, std::string_view bytes) { WriteOnce(*this, name, bytes); }

void WriteOnce(Store& store, const std::string& name, std::string_view bytes) {
  try {
    store.Write(name, bytes);
  } catch (const Error&) {
    if (!Holds(store, name, bytes)) throw;
  }
}

}  // namespace fulmar::store
