#pragma once

#include <functional>
#include <string>
#include <vector>

#include "http/loop.h"

namespace boost::asio {
class io_context;
}

namespace rayferry::http {

// IP addresses in text, best first.
using Addresses = std::vector<std::string>;

// The loop as this folder sees it.
class Reactor : public Loop {
 public:
  virtual boost::asio::io_context& io() = 0;
  // Runs `work` on a thread of its own, which nobody waits for, and then `done` on the loop.
  virtual Handle off_loop(std::function<void()> work, std::function<void()> done) = 0;
  // A slow name delays only those who asked for it.
  virtual Handle resolve(const std::string& host, std::function<void(const Result<Addresses>&)> done) = 0;
};

Result<std::unique_ptr<Client>> make_client(Reactor& reactor, const kubeconfig::Connection& connection);
Result<std::unique_ptr<Server>> make_server(Reactor& reactor, const Listen& listen, Handler handler);

}  // namespace rayferry::http
