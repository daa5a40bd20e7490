#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shared_bytes.h"

namespace fulmar::store {

// A place for immutable files. Names are relative, with '/' between their parts, as in "tablets/1.tablet".
// Thread-safe. Each failure is an Error that gives the file's location.
class Store {
 public:
  using EvictionHandler = std::function<void(const std::string& name)>;

  virtual ~Store() = default;

  // Makes a new file, which is durable on return. Throws if the name is taken. A failure leaves no new file, unless
  // the store is out of reach; a crash may leave part of one.
  virtual void Write(const std::string& name, std::string_view bytes) = 0;
  // WriteOnce, for a file that no one is waiting to read, and that need not be cached.
  virtual void WriteCold(const std::string& name, std::string_view bytes);
  // The whole file. The bytes stay valid if it is removed.
  virtual SharedBytes Read(const std::string& name) const = 0;
  // The same, but the bytes may come with a ByteSupply.
  virtual SharedBytes Open(const std::string& name) const { return Read(name); }
  // The whole file, past any cache. A cached copy that differs is dropped.
  virtual SharedBytes ReadOriginal(const std::string& name) const { return Read(name); }
  // The names of the files directly in `folder`, in no order. None when there is no such folder.
  virtual std::vector<std::string> List(const std::string& folder) const = 0;
  // Does nothing when there is no such file. A crash may bring the file back.
  virtual void Remove(const std::string& name) = 0;
  // Call it before a name is used again. On return, no earlier Remove of that name has yet to take effect.
  virtual void CancelRemoval(const std::string& /*name*/) {}

  // Where the file is, for people.
  virtual std::string Location(const std::string& name) const = 0;

  // `handle` is told, on any thread, of each file that leaves a cache. The file's room is free only once its bytes are
  // let go. Call this before any other use.
  virtual void OnEviction(const EvictionHandler& /*handle*/) {}
};

// The same as Store::Write, but content with a file of the same bytes that an earlier try has left.
void WriteOnce(Store& store, const std::string& name, std::string_view bytes);

}  // namespace fulmar::store
