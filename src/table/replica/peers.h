#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "catalog/table_definition.h"
#include "table/replica/messages.h"

namespace fulmar::table {
class Sharing;
}

namespace fulmar::table::replica {

inline constexpr const char* kPeersFile = "replication.json";

// Another database that this one has been a replica of.
struct Peer {
  // Its patterns are those that this database follows, or followed until it was promoted.
  Standing standing;
  // Objects with lower ids were made before this database learnt that the peer had been promoted over it.
  catalog::ObjectId deposed_below = 0;
};

// The id of a database and its peers: replication.json in its data folder, or the same text in its cluster's catalog.
// It is made on first use. Thread-safe. Each call throws if the file is damaged or of a newer version.
class Peers {
 public:
  Peers(const std::filesystem::path& folder, Sharing* sharing)
      : file_(std::filesystem::absolute(folder) / kPeersFile), sharing_(sharing) {}

  std::string OwnId();
  std::map<std::string, Peer> All();
  Peer Of(const std::string& id) { return All()[id]; }
  // Durable on return.
  void Set(const std::string& id, Peer peer);

 private:
  struct Contents {
    std::string id;
    std::map<std::string, Peer> peers;
  };

  const Contents& Load();
  std::optional<std::string> Read() const;
  void Save(Contents contents);

  const std::filesystem::path file_;
  Sharing* const sharing_;
  std::mutex mutex_;
  std::optional<Contents> contents_;
};

// Never zero.
uint64_t RandomId();

}  // namespace fulmar::table::replica
