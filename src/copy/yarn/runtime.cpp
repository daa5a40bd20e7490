#include "copy/yarn/runtime.h"

#include <fcntl.h>
#include <link.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "copy/yarn/master_jar.h"
#include "store/local_file.h"

namespace fulmar::copy::yarn {
namespace {

// The C library goes with its node's loader and name services, and any node that runs Java has it.
constexpr auto kNodesOwn = std::to_array<std::string_view>(
    {"ld-linux", "libc.so", "libdl.so", "libm.so", "libnss_", "libpthread.so", "libresolv.so", "librt.so"});

constexpr size_t kTarBlockBytes = 512;

// By the names that the loader looks for.
std::map<std::string, std::filesystem::path> ProgramFiles() {
  std::map<std::string, std::filesystem::path> files{{"fulmar", "/proc/self/exe"}};
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* into) {
    const std::filesystem::path path = library->dlpi_name;
    const std::string name = path.filename();
    const auto is_it = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (path.has_parent_path() && std::ranges::none_of(kNodesOwn, is_it)) {
      static_cast<decltype(files)*>(into)->emplace(name, path);
    }
    return 0;
  };
  dl_iterate_phdr(add, &files);
  return files;
}

// A tar file of executables, as pieces that borrow their bytes.
class Archive {
 public:
  void Add(const std::string& name, std::string_view bytes) {
    pieces_.emplace_back(headers_.emplace_back(Header(name, bytes.size())));
    pieces_.push_back(bytes);
    pieces_.emplace_back(kZeros.data(), -bytes.size() % kTarBlockBytes);
  }

  std::vector<std::string_view> Finished() const {
    std::vector<std::string_view> pieces = pieces_;
    pieces.emplace_back(kZeros.data(), kZeros.size());
    return pieces;
  }

 private:
  static constexpr std::array<char, 2 * kTarBlockBytes> kZeros{};

  // The name, mode, owner, group, size, time, checksum and type, and the mark of POSIX's format.
  static std::string Header(const std::string& name, size_t size) {
    std::string header(kTarBlockBytes, '\0');
    const auto put = [&](size_t offset, std::string_view field) { header.replace(offset, field.size(), field); };
    put(0, name);
    put(100, fmt::format("{:07o} {:07o} {:07o} {:011o} {:011o} {:8}0", 0755, 0, 0, size, 0, ""));
    put(257, "ustar");
    put(263, "00");
    const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
    put(148, fmt::format("{:07o}", std::accumulate(header.begin(), header.end(), 0U, add)));
    return header;
  }

  std::deque<std::string> headers_;
  std::vector<std::string_view> pieces_;
};

std::string Digest(const std::vector<std::string_view>& pieces) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (const std::string_view piece : pieces) XXH3_128bits_update(&state, piece.data(), piece.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

StagedFile StageRuntime(const StagingFolder& cache) {
  Archive archive;
  archive.Add("master.jar", MasterJar());
  std::vector<SharedBytes> mapped;
  for (const auto& [name, path] : ProgramFiles()) {
    const store::LocalFile file(path, O_RDONLY);
    archive.Add(name, mapped.emplace_back(file.Map(file.Size())).view);
  }
  const std::vector<std::string_view> pieces = archive.Finished();
  const std::string name = fmt::format("fulmar-{}.tar", Digest(pieces));
  if (!cache.Has(name)) {
    Log(LogLevel::kInfo, "uploading the program to {}", ToString(cache.Child(name).Url()));
    cache.Create();
    // A copy that another submitter has just made must stay, since its job names it by its time.
    cache.Write(name, pieces, /*may_replace=*/false);
  }
  return cache.Locate(name);
}

}  // namespace fulmar::copy::yarn
