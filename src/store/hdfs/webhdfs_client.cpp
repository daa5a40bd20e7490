#include "store/hdfs/webhdfs_client.h"

#include <algorithm>

#include "store/hdfs/delegation_tokens.h"
#include "store/hdfs/hdfs_failures.h"
#include "store/retrier.h"

namespace fulmar::store {
namespace {

constexpr std::string_view kPrefix = "/webhdfs/v1";
constexpr std::string_view kNameNodeParameter = "&namenoderpcaddress=";

bool IsSuccess(int status, const std::string& answer) {
  return status / 100 == 2 && IsWellFormed(answer) && !ParseException(answer);
}

bool AsksForKerberos(const HttpResponse& response) {
  return response.Status() == 401 &&
         std::ranges::any_of(response.Headers("WWW-Authenticate"),
                             [](const std::string& scheme) { return scheme.starts_with("Negotiate"); });
}

// Nothing for the redirect of a gateway, such as HttpFS or Knox.
std::optional<DataNode> DataNodeIn(const std::string& redirect) {
  const size_t path = redirect.find('/', std::string_view("https://").size());
  const size_t parameter = redirect.find(kNameNodeParameter, redirect.find('?'));
  if (parameter == std::string::npos || path != redirect.find(kPrefix) || path > parameter) return std::nullopt;
  const size_t start = parameter + kNameNodeParameter.size();
  return DataNode{redirect.substr(0, path), redirect.substr(start, redirect.find('&', start) - start)};
}

}  // namespace

WebHdfsClient::WebHdfsClient(Url url, const HadoopConfiguration& configuration, std::shared_ptr<Retrier> retrier,
                             std::string renewer)
    : url_(std::move(url)),
      name_nodes_(FindNameNodes(url_, configuration)),
      given_token_(FindDelegationToken(name_nodes_, configuration)),
      user_(given_token_.empty() ? HadoopUserName() : ""),
      renewer_(std::move(renewer)),
      forgery_guard_(configuration.Get("dfs.webhdfs.rest-csrf.custom-header").value_or("X-XSRF-HEADER") + ": fulmar"),
      retrier_(std::move(retrier)),
      http_(retrier_, configuration.Get("fulmar.ssl.ca.file").value_or(HadoopVariable("SSL_CERT_FILE").value_or(""))),
      credentials_{.token = given_token_} {}

std::string WebHdfsClient::Call(const WebHdfsRequest& request) {
  Answer answer = retrier_->Run([&] { return AskActive(request); });
  if (!answer.redirect.empty()) throw Failure(sqlstate::kIoError, request, "the server sent a redirect");
  return std::move(answer.text);
}

std::string WebHdfsClient::CallDataNode(const WebHdfsRequest& request) {
  const auto send = [&](const Destination& destination) {
    const std::unique_ptr<HttpResponse> response = SendToDataNode(destination, request);
    std::string text = response->Text();
    if (IsSuccess(response->Status(), text)) return text;
    const HdfsFailure failure = ReadFailure(response->Status(), text, Token());
    throw Failure(failure.state, request, failure.reason);
  };
  if (request.stream) return send(retrier_->Run([&] { return Locate(request); }));
  return retrier_->Run([&] { return send(Locate(request)); });
}

std::unique_ptr<HttpResponse> WebHdfsClient::Download(const WebHdfsRequest& request) {
  return SendToDataNode(Locate(request), request);
}

std::string WebHdfsClient::Token() { return Who().token; }

WebHdfsClient::Answer WebHdfsClient::AskActive(const WebHdfsRequest& request) {
  CheckName(request.path);
  const std::vector<std::string>& roots = name_nodes_.web_roots;
  std::string reason = "no NameNode is active";
  for (size_t tried = 0, first = active_; tried < roots.size(); ++tried) {
    const size_t node = (first + tried) % roots.size();
    try {
      if (std::optional<Answer> answer = Ask(roots[node], request)) {
        // A standby redirects too.
        if (answer->redirect.empty() || tried > 0) active_ = node;
        return std::move(*answer);
      }
    } catch (const Error& error) {
      if (error.State() != kUnavailable) {
        if (error.State() == sqlstate::kUndefinedFile) active_ = node;
        throw Failure(error.State(), request, error.what());
      }
      reason = error.what();
    }
  }
  throw Failure(kUnavailable, request, reason);
}

std::optional<WebHdfsClient::Answer> WebHdfsClient::Ask(const std::string& web_root, const WebHdfsRequest& request) {
  for (bool may_log_in = given_token_.empty();; may_log_in = false) {
    const Credentials who = Who();
    HttpRequest sent = Prepare(AddressOf(web_root, request, who), request);
    sent.negotiate = who.negotiates;
    const std::unique_ptr<HttpResponse> response = http_.Send(sent);
    Answer answer{.text = response->Text()};
    if (response->Status() == 307) answer.redirect = response->Header("Location").value_or("");
    if (!answer.redirect.empty() || IsSuccess(response->Status(), answer.text)) return answer;

    const HdfsFailure failure = ReadFailure(response->Status(), answer.text, who.token);
    if (failure.is_standby) return std::nullopt;
    if (!may_log_in || !(failure.is_bad_token || AsksForKerberos(*response))) {
      throw Error(failure.state, "{}", failure.reason);
    }
    if (!LogIn(web_root, who)) return std::nullopt;
  }
}

// One token serves all later requests. Otherwise each would negotiate, and each redirect would make a token.
bool WebHdfsClient::LogIn(const std::string& web_root, const Credentials& refused) {
  const std::scoped_lock lock(credentials_mutex_);
  if (credentials_.generation != refused.generation) return true;
  WebHdfsRequest request{"GET", "GETDELEGATIONTOKEN", "/"};
  if (!renewer_.empty()) request.parameters = {{"renewer", renewer_}};
  HttpRequest sent = Prepare(AddressOf(web_root, request, {.negotiates = true}), request);
  sent.negotiate = true;
  const std::unique_ptr<HttpResponse> response = http_.Send(sent);
  const std::string text = response->Text();
  if (response->Status() == 401) {
    throw Error(sqlstate::kPermissionDenied,
                "the cluster wants Kerberos; run kinit, or give a token in HADOOP_TOKEN_FILE_LOCATION");
  }
  if (!IsSuccess(response->Status(), text)) {
    const HdfsFailure failure = ReadFailure(response->Status(), text, "");
    if (failure.is_standby) return false;
    throw Error(failure.state, "{}", failure.reason);
  }
  const std::string token = ParseToken(text);
  credentials_ = {.token = token, .negotiates = token.empty(), .generation = refused.generation + 1};
  return true;
}

WebHdfsClient::Destination WebHdfsClient::Locate(const WebHdfsRequest& request) {
  CheckName(request.path);
  std::optional<DataNode> node = request.size <= kSmallTransferBytes ? data_nodes_.Pick() : std::nullopt;
  if (!node) {
    const std::string redirect = AskActive(request).redirect;
    if (redirect.empty()) throw Failure(kUnavailable, request, "the NameNode named no DataNode");
    if (name_nodes_.web_roots[0].starts_with("https:") && !redirect.starts_with("https:")) {
      throw Failure(sqlstate::kPermissionDenied, request, "the NameNode named a DataNode that has no TLS");
    }
    node = DataNodeIn(redirect);
    if (!node) return {.url = redirect};
    node = data_nodes_.Learn(*node);
  }
  // The redirect's own path is not used, since some releases escape it wrongly.
  Credentials who = Who();
  who.negotiates = false;
  return {fmt::format("{}{}{}", AddressOf(node->web_root, request, who), kNameNodeParameter, node->name_node),
          node->web_root};
}

std::unique_ptr<HttpResponse> WebHdfsClient::SendToDataNode(const Destination& destination,
                                                            const WebHdfsRequest& request) {
  HttpRequest sent = Prepare(destination.url, request);
  sent.headers.emplace_back("Content-Type: application/octet-stream");
  sent.body = request.body;
  sent.stream = request.stream;
  sent.stream_size = request.size;
  sent.negotiate = destination.data_node.empty() && Who().negotiates;
  try {
    std::unique_ptr<HttpResponse> response = http_.Send(sent);
    if (response->Status() / 100 == 2) return response;
    const HdfsFailure failure = ReadFailure(response->Status(), response->Text(), Token());
    // Any request to the NameNode replaces a token that has expired.
    const bool can_recover = failure.is_bad_token && given_token_.empty();
    if (can_recover) Call({"GET", "GETFILESTATUS", "/"});
    throw Failure(can_recover ? kUnavailable : failure.state, request, failure.reason);
  } catch (const Error& error) {
    if (error.State() == kUnavailable) data_nodes_.NoteFailure(destination.data_node);
    throw;
  }
}

std::string WebHdfsClient::AddressOf(const std::string& web_root, const WebHdfsRequest& request,
                                     const Credentials& who) const {
  std::string url = fmt::format("{}{}{}?op={}", web_root, kPrefix, EscapeUrlPath(request.path), request.operation);
  for (const auto& [name, value] : request.parameters) url += fmt::format("&{}={}", name, EscapeUrlPart(value));
  if (!who.token.empty()) return url + "&delegation=" + EscapeUrlPart(who.token);
  return who.negotiates ? url : url + "&user.name=" + EscapeUrlPart(user_);
}

HttpRequest WebHdfsClient::Prepare(const std::string& url, const WebHdfsRequest& request) const {
  return {.method = request.method, .url = url, .headers = {forgery_guard_}, .is_cleanup = request.is_cleanup};
}

Error WebHdfsClient::Failure(SqlState state, const WebHdfsRequest& request, std::string_view reason) const {
  return {state, "{} of {} failed: {}", request.operation, UrlOf(request.path), reason};
}

WebHdfsClient::Credentials WebHdfsClient::Who() {
  const std::scoped_lock lock(credentials_mutex_);
  return credentials_;
}

}  // namespace fulmar::store
