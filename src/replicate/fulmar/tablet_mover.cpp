#include "replicate/fulmar/tablet_mover.h"

#include <algorithm>
#include <map>

#include "base/in_parallel.h"
#include "base/log.h"

namespace fulmar::replicate {
namespace {

// Below this, two requests cost less than a copy job.
constexpr uint64_t kLeastDirectBytes = uint64_t{1} << 20;
// One tablet is on the wire while others are checked and synced.
constexpr size_t kCallsAtOnce = 6;
// Bounds how long the target takes over one request.
constexpr size_t kAdoptedAtOnce = 8;

// An answer's body, at the pace of the bandwidth limit. The target checks the tablet's own checksums.
class PacedBody final : public store::Reader {
 public:
  PacedBody(store::HttpResponse& response, Transfers& transfers) : response_(response), transfers_(transfers) {}

  size_t Read(std::span<char> buffer) override {
    const size_t size = response_.Read(buffer.first(std::min<uint64_t>(buffer.size(), transfers_.StepBytes())));
    transfers_.Spend(size);
    return size;
  }
  uint32_t Crc32c() const override { throw Error(sqlstate::kInternal, "a relayed tablet has no CRC32C"); }

 private:
  store::HttpResponse& response_;
  Transfers& transfers_;
};

}  // namespace

TabletMover::TabletMover(ServerClient& source, ServerClient& target, const RouteOptions& options)
    : source_(source), target_(target), options_(options) {
  ForgetReach();
}

void TabletMover::ForgetReach() { reach_ = options_.always_relays ? Reach::kServers : Reach::kUnknown; }

TabletMover::Missing TabletMover::FindMissing(uint64_t session, const replica::Group& group) {
  replica::Prepare request{session, group.names};
  std::map<std::string_view, const replica::Delta::Tablet*> tablets;
  uint64_t bytes = 0;
  for (const replica::Delta& delta : group.deltas) {
    for (const replica::Delta::Tablet& tablet : delta.added) {
      if (tablet.origin.empty() || !tablets.emplace(tablet.origin, &tablet).second) continue;
      request.files.push_back({delta.name, tablet.origin, tablet.fingerprint});
      bytes += tablet.bytes;
    }
  }
  if (request.files.empty()) return {};
  request.wants_probe = reach_ == Reach::kUnknown && bytes >= kLeastDirectBytes;
  const replica::Needs needs = target_.Call(request);
  Missing missing;
  for (const replica::Needs::File& file : needs.files) {
    missing.bytes += missing.files.emplace_back(tablets.at(file.origin), file.location).tablet->bytes;
  }
  if (!needs.probe.empty()) {
    const bool is_direct = Reaches(needs.probe) && Reaches(missing.files.front().tablet->location);
    reach_ = is_direct ? Reach::kStores : Reach::kServers;
    Log(LogLevel::kInfo, "tablets go {}", is_direct ? "from store to store" : "through the two servers");
  }
  return missing;
}

// Names have 96 random bits, so a file that is found is the one that was meant.
bool TabletMover::Reaches(const std::string& location) {
  try {
    const store::Url url = store::ParseUrl(location);
    return options_.transfers->StoreOf(url).Stat(url.path).has_value();
  } catch (const Error& error) {
    if (error.State() == sqlstate::kCancelled) throw;
    Log(LogLevel::kDebug, "{}", error.what());
    return false;
  }
}

void TabletMover::Move(uint64_t session, const Missing& missing) {
  if (reach_ == Reach::kStores && missing.bytes >= kLeastDirectBytes) {
    try {
      return CopyDirectly(missing);
    } catch (const Error& error) {
      if (error.State() != sqlstate::kPermissionDenied) throw;
      Log(LogLevel::kWarning, "tablets go through the two servers from now on: {}", error.what());
      reach_ = Reach::kServers;
    }
  }
  InParallel(missing.files.size(), [&](size_t file) { Relay(session, *missing.files[file].tablet); }, kCallsAtOnce);
}

void TabletMover::CopyDirectly(const Missing& missing) {
  Transfer transfer{.target = store::ParseUrl(missing.files.front().target),
                    .comparison = copy::Comparison::kSize,
                    .bytes = missing.bytes,
                    .files = missing.files.size()};
  transfer.target.path = std::string(store::ParentOf(transfer.target.path));
  for (const Missing::File& file : missing.files) {
    transfer.roots.push_back({store::ParseUrl(file.tablet->location), store::ParseUrl(file.target).path});
  }
  options_.transfers->Copy(transfer);
  std::vector<replica::Adopt> requests;
  for (const Missing::File& file : missing.files) {
    if (requests.empty() || requests.back().origins.size() == kAdoptedAtOnce) requests.emplace_back();
    requests.back().origins.push_back(file.tablet->origin);
  }
  InParallel(requests.size(), [&](size_t request) { target_.Call(requests[request]); }, kCallsAtOnce);
}

void TabletMover::Relay(uint64_t session, const replica::Delta::Tablet& tablet) {
  const std::unique_ptr<store::HttpResponse> response = source_.Start(replica::Read{session, tablet.origin});
  if (response->Header("Content-Length") != std::to_string(tablet.bytes)) {
    throw Error(sqlstate::kCorruptData, "{} does not have the size that it was committed with", tablet.location);
  }
  PacedBody body(*response, *options_.transfers);
  target_.Post(std::string(replica::kStageCall) + tablet.origin, {.stream = &body, .stream_size = tablet.bytes})
      ->Text();
}

}  // namespace fulmar::replicate
