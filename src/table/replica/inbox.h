#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "catalog/catalog.h"
#include "catalog/tablet_files.h"
#include "table/replica/messages.h"

namespace fulmar::table::replica {

// The tablets that are on their way to a target, by origin. They lie under their final names, and no table has them
// yet, so those that it forgets are removed, at once or when the database is next opened. Thread-safe.
class Inbox {
 public:
  explicit Inbox(catalog::Catalog& catalog) : catalog_(catalog) {}

  // Returns where the tablet is to go, or nothing if it has arrived.
  std::optional<std::string> Expect(const Prepare::File& file);
  // Writes an empty file that lasts as long as the tablets of `table`, and returns where it is.
  std::string PlaceProbe(const Name& table);

  // Checks every page of an expected tablet, and stores it. Durable on return.
  void Stage(const std::string& origin, std::string_view bytes);
  // For one that was put in its place by other means.
  void Adopt(const std::string& origin);

  // Null unless it has arrived.
  std::shared_ptr<catalog::TabletFile> Find(const std::string& origin) const;
  void Forget(std::span<const Name> tables);
  void ForgetAll();

 private:
  struct Entry {
    Name table;
    uint32_t fingerprint = 0;
    std::shared_ptr<catalog::TabletFile> file;
    std::mutex arriving;
    std::atomic<bool> has_arrived = false;
  };

  std::shared_ptr<Entry> Expected(const std::string& origin) const;

  catalog::Catalog& catalog_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace fulmar::table::replica
