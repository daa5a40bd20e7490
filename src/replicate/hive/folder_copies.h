#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "replicate/hive/folders.h"
#include "replicate/hive/survey.h"

namespace fulmar::replicate::hive {

// Brings the folders of a batch of jobs up to date, so that a reader who asks the target's metastore for a location
// finds all of the old files there, or all of the new. For the batch's thread. After a kill, running it again mends
// all.
//
// A folder that has readers is built anew in the staging area, from the files that it keeps and those that it lacks,
// and then takes the old one's place. An object store has no renames, so there the readers are sent to the staged
// copy while the folder is changed.
class FolderCopies {
 public:
  // Writes the definitions of these jobs to the target's metastore, with these locations.
  using Publish = std::function<void(const std::map<size_t, std::string>& locations)>;

  FolderCopies(Folders& folders, Claims& claims, Work& work) : folders_(folders), claims_(claims), work_(work) {}

  // `location` is the source's. `replica_location` is where the target's metastore has our replica, if it has one.
  void Add(size_t job, const std::string& location, const std::string& replica_location);
  // Copies, and calls `publish` for the jobs that are ready; the others have been ruled on. It may first call `divert`
  // for some replicas.
  void Run(const Publish& divert, const Publish& publish);
  // While publishing: whether the replica's files or their place have changed.
  bool HasChanged(size_t job) const;

 private:
  struct Folder {
    Place place;
    std::optional<store::Url> replica;
    Folders::Lock lock;
    std::optional<Error> failure;
    bool is_in_use = false;  // The replica's readers are sent to place.target.
    bool has_changed = false;
    bool is_staged = false;
    bool is_emptied = false;
    std::string building;  // The path that is to be filled. Empty if there is nothing to copy.
    store::Url seed;       // Where the target has the files that `survey` keeps.
    Survey survey;
  };
  using Step = std::function<void(Folder&)>;
  using Addition = std::function<void(const Folder&, Transfer&)>;

  void Plan(Folder& folder);
  bool NeedsStaging(const Folder& folder) const;
  void Admit();
  void Fill();
  void PutInPlace(const Publish& divert);
  // These fail and forget the folders for which they throw.
  void ForEach(const Step& step);
  void CopyTogether(const Transfer& blank, const Addition& add);

  Folders& folders_;
  Claims& claims_;
  Work& work_;
  std::map<size_t, Folder> by_job_;
};

}  // namespace fulmar::replicate::hive
