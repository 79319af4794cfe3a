#pragma once

#include "base/weakly.h"
#include "server/gateway/clusters.h"
#include "server/gateway/route.h"

namespace rayferry::server {

// Answers with a Status. It does nothing once a response has begun.
void refuse(http::Responder& responder, int code, const std::string& message, const std::string& reason = {});

// A user's request that has been routed, and whose user the manager has authenticated.
struct Incoming {
  Clusters& clusters;
  const adapter::Kind& kind;
  Route route;
  http::Request request;
  std::shared_ptr<http::Responder> responder;
  Handle slot;  // It holds the request's place within the StreamLimits.
};

// A JobRequest asks the manager's RBAC, and finds the job's copy. A subclass then serves one subresource. The
// worker is asked with rayferry's credentials, which the user never sees. The request is owned by its
// responder, so it goes as soon as the response has ended or the user has left.
class JobRequest : public std::enable_shared_from_this<JobRequest>, protected Incoming {
 public:
  explicit JobRequest(Incoming incoming) : Incoming(std::move(incoming)) {}
  virtual ~JobRequest() = default;

  // `user` comes from `proxied_user`.
  void start(Json user, const std::string& verb);

 protected:
  // This is called once the worker has answered. `copy_` may be null only if the job is over.
  virtual void serve() = 0;
  // Returns what is being tried, such as "read the output of".
  virtual std::string activity() const = 0;

  template <typename Method, typename Self>
  auto then(Method Self::*method) {
    return weakly(std::static_pointer_cast<Self>(shared_from_this()), method);
  }

  std::string title() const { return kind.name() + " " + route.key.name; }
  // Each of these messages reads on from the job's name.
  void not_yet(const std::string& why) const;
  void gone(const std::string& why) const;
  void missing(const std::string& so_far, const std::string& for_good) const {
    over_ ? gone(for_good) : not_yet(so_far);
  }
  // Answers that the worker has refused a request of ours, or has failed.
  void fail(const kube::Reply& reply) const;
  // Returns the pod that the parameter `pod` names, or else answers the request and returns null.
  Json named_pod(const std::vector<Json>& pods) const;

  Json job_;
  bool over_ = false;
  std::string worker_;
  std::shared_ptr<Link> link_;
  Json copy_;
  Handle pending_;  // This is the one request to a cluster that is under way.

 private:
  void ask(kube::Api& api, kube::Request question, void (JobRequest::*next)(const kube::Reply&));
  void on_review(const kube::Reply& reply);
  void on_job(const kube::Reply& reply);
  void on_workloads(const kube::Reply& reply);
  void on_copy(const kube::Reply& reply);
  void watch_worker();

  Handle watch_;
};

std::shared_ptr<JobRequest> make_log_request(Incoming incoming);
std::shared_ptr<JobRequest> make_proxy_request(Incoming incoming);
std::shared_ptr<JobRequest> make_exec_request(Incoming incoming);

}  // namespace rayferry::server
