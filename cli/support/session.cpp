#include "cli/support/session.h"

namespace rayferry::cli {

Session::Session(const kubeconfig::Connection& manager)
    : loop_(http::Loop::create()), environment_{*loop_, *loop_, kubeconfig::this_host(), manager} {}

Result<std::unique_ptr<Session>> Session::open(const Arguments& arguments) {
  const auto connection = kubeconfig::load(kubeconfig::this_host(), arguments.value("--kubeconfig"),
                                           arguments.value("--context"));
  if (!connection) return Error{connection.error()};
  std::unique_ptr<Session> session(new Session(*connection));
  auto client = session->loop_->streaming_client(*connection);
  if (!client) return Error{client.error()};
  session->client_ = std::move(*client);
  session->manager_ = std::make_unique<kube::Api>(*session->loop_, session->client_);
  session->ns_ = arguments.value(kNamespaceFlag.name);
  if (session->ns_.empty()) session->ns_ = connection->default_namespace;
  return session;
}

Result<std::unique_ptr<kube::Api>> Session::connect(const kubeconfig::Connection& connection,
                                                    kube::ApiOptions options) {
  auto client = loop_->client(connection);
  if (!client) return Error{client.error()};
  return std::make_unique<kube::Api>(*loop_, std::move(*client), std::move(options));
}

kube::Reply Session::await(const std::function<Handle(Done)>& start) {
  std::optional<kube::Reply> reply;
  const Handle call = start([&](kube::Reply got) { reply = std::move(got); });
  loop_->run_until([&] { return reply.has_value(); });
  return std::move(*reply);
}

bool Session::wait(const std::function<bool()>& done, Duration timeout) {
  bool late = false;
  const Handle timer = loop_->after(timeout, [&] { late = true; });
  loop_->run_until([&] { return late || done(); });
  return !late;
}

}  // namespace rayferry::cli
