#pragma once

#include <memory>
#include <string>

#include "store/file_system.h"

namespace fulmar::store {

// The cluster that an hdfs, webhdfs or swebhdfs URL names, through WebHDFS. `options` must have a retrier.
std::shared_ptr<FileSystem> OpenHdfs(const Url& url, const FileSystemOptions& options);

// A secret with which another process can act as this one on the cluster of `url`, or "" if that checks nobody.
// The other takes it, among others and with commas between, from HADOOP_TOKEN or the property hadoop.tokens.
std::string FetchDelegationToken(const Url& url, const FileSystemOptions& options);

}  // namespace fulmar::store
