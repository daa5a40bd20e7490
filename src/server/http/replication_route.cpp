#include "server/http/call.h"
#include "table/replica/ends.h"
#include "table/replica/wire.h"
#include "table/tables.h"

namespace fulmar::server::http {

void AnswerReplication(Call& call) {
  namespace replica = table::replica;
  const std::string_view body = call.ReceiveInMemory(replica::kMostMessageBytes);
  const std::string_view name = call.request.Path().substr(replica::kCallPath.size());
  const SharedBytes answer = call.resources.database.Tables().Replication().Answer(name, body);
  call.channel.Send(Status::kOk, "application/octet-stream", answer.view);
}

}  // namespace fulmar::server::http
