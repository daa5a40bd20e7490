#pragma once

#include <memory>
#include <string>

#include "store/file_system.h"

namespace fulmar::store {

// The cluster that an hdfs, webhdfs or swebhdfs URL names. `options` must have a retrier.
std::shared_ptr<FileSystem> OpenHdfs(const Url& url, const FileSystemOptions& options);

// A secret with which another process can act as this one on the cluster of `url`, or "" if that checks nobody.
// The other takes it, among others and with commas between, from HADOOP_TOKEN or the property hadoop.tokens.
// With a `renewer`, such as YARN's principal, a process that has Kerberos gets a new token which that user may renew.
// The token has the kind and service that Hadoop's own RPC client looks for.
std::string FetchDelegationToken(const Url& url, const FileSystemOptions& options, const std::string& renewer = "");

}  // namespace fulmar::store
