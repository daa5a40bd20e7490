#pragma once

#include <string>

#include "store/hdfs/hdfs_cluster.h"

namespace fulmar::store {

// For a new file or folder: `usual` permissions, less those that fs.permissions.umask-mode takes.
NewPermissions UsualPermissions(uint32_t usual, const HadoopConfiguration& configuration);

// As FileSystem::ReadExtended and SetAttributes.
void ReadHdfsAttributes(WebHdfsClient& client, const std::string& path, bool access_list, bool extended,
                        Attributes& attributes);
void SetHdfsAttributes(HdfsCluster& cluster, const std::string& path, FileKind kind, const Attributes& attributes);

}  // namespace fulmar::store
