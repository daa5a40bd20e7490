#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "copy/context.h"
#include "copy/sorted_entries.h"

namespace fulmar::copy {

// What waits until the files are in: removing temporaries, deleting, and the attributes of folders. Any thread may
// note work; one thread at a time, when none does, has it done.
class Finisher {
 public:
  Finisher(Context& context, unsigned threads) : context_(context), threads_(threads) {}

  // An entry of the target that the source lacks.
  void NoteExtra(const std::string& path, store::FileStatus status);
  // What an earlier job left unfinished.
  void NoteTemporary(const std::string& path, store::FileStatus status);
  // A file that was named by itself, so that no listing showed its temporaries.
  void NoteLoneFile(const std::string& path);
  void NoteFolder(const std::string& path, store::Attributes attributes);

  void RemoveTemporaries();
  void DeleteExtras();
  void SetFolderAttributes();

 private:
  void Note(SortedEntries& entries, const std::string& path, store::FileStatus status);
  void RemoveTemporary(const store::FileStatus& entry);
  void DeleteFiles(const std::vector<store::FileStatus>& entries);
  bool DeleteFolder(const store::FileStatus& entry);

  Context& context_;
  const unsigned threads_;
  std::mutex mutex_;
  // Each is named by its whole path.
  SortedEntries extras_;
  SortedEntries temporaries_;
  SortedEntries folders_;
  std::vector<std::string> lone_files_;
};

// Whether a name from a listing stays inside its folder when joined to it. An object's key need not.
bool IsSafeName(std::string_view name);

}  // namespace fulmar::copy
