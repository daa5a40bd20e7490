#include "table/replica/peers.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/version.h"
#include "store/local_file.h"
#include "store/replace_file.h"
#include "table/sharing.h"

namespace fulmar::table::replica {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Standing, term, leads, patterns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Peer, standing, deposed_below)

namespace {

constexpr int kVersion = 1;

}  // namespace

std::string Peers::OwnId() {
  const std::scoped_lock lock(mutex_);
  return Load().id;
}

std::map<std::string, Peer> Peers::All() {
  const std::scoped_lock lock(mutex_);
  return Load().peers;
}

void Peers::Set(const std::string& id, Peer peer) {
  const std::scoped_lock lock(mutex_);
  Contents contents = Load();
  contents.peers[id] = std::move(peer);
  Save(std::move(contents));
}

std::optional<std::string> Peers::Read() const {
  if (sharing_ != nullptr) {
    std::string text = sharing_->ReadPeers();
    return text.empty() ? std::nullopt : std::optional(std::move(text));
  }
  if (!std::filesystem::exists(file_)) return std::nullopt;
  store::LocalFile file(file_, O_RDONLY);
  return file.Read(file.Size());
}

const Peers::Contents& Peers::Load() {
  if (contents_) return *contents_;
  const std::optional<std::string> text = Read();
  if (!text) {
    Save({.id = fmt::format("{:016x}", RandomId())});
    return *contents_;
  }
  try {
    const auto fields = nlohmann::json::parse(*text);
    if (const int version = fields.at("version"); version > kVersion) {
      throw Error(sqlstate::kUnsupported, "{} has version {}, but Fulmar {} reads only up to {}; use a newer Fulmar",
                  file_.string(), version, Version(), kVersion);
    }
    return contents_.emplace(fields.at("id"), fields.at("peers"));
  } catch (const nlohmann::json::exception& error) {
    throw Error(sqlstate::kCorruptData, "{} is damaged: {}", file_.string(), error.what());
  }
}

void Peers::Save(Contents contents) {
  const nlohmann::json fields = {{"version", kVersion}, {"id", contents.id}, {"peers", contents.peers}};
  const std::string text = fields.dump(2) + '\n';
  sharing_ != nullptr ? sharing_->WritePeers(text) : store::ReplaceFile(file_, text);
  contents_ = std::move(contents);
}

uint64_t RandomId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

}  // namespace fulmar::table::replica
