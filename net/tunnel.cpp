#include "net/tunnel.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/base64.h"
#include "base/text.h"
#include "base/url.h"

namespace rayferry::net {
namespace {

using kubeconfig::Url;

class HttpTunnel final : public Tunnel {
 public:
  HttpTunnel(const Url& proxy, const Url& server)
      : user_info_(proxy.user_info), server_(join_host_port(server.host, server.port)) {
    parser_.skip(true);
    parser_.header_limit(64 << 10);
  }

  Result<Step> start() override {
    std::string head = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\nUser-Agent: rayferry\r\n", server_);
    if (!user_info_.empty()) head += "Proxy-Authorization: Basic " + to_base64(user_info_) + "\r\n";
    return Step{head + "\r\n"};
  }

  Result<Step> feed(std::string_view bytes) override {
    boost::beast::error_code error;
    unparsed_ += bytes;
    unparsed_.erase(0, parser_.put(boost::asio::buffer(unparsed_), error));
    if (error == boost::beast::http::error::need_more) return Step{};
    if (error) return Error{"its answer is not HTTP"};
    const unsigned status = parser_.get().result_int();
    if (status / 100 != 2) return Error{fmt::format("it refused with status {}", status)};
    return Step{.is_open = true};
  }

 private:
  std::string user_info_;
  std::string server_;
  std::string unparsed_;
  boost::beast::http::response_parser<boost::beast::http::empty_body> parser_;
};

// This follows RFC 1928, with the passwords of RFC 1929. The proxy resolves the server's name.
class SocksTunnel final : public Tunnel {
 public:
  SocksTunnel(const Url& proxy, Url server) : server_(std::move(server)) {
    std::tie(user_, password_) = cut(proxy.user_info, ":");
  }

  Result<Step> start() override {
    if (std::max({user_.size(), password_.size(), server_.host.size()}) > 255) {
      return Error{"SOCKS5 allows 255 bytes for a user, a password or a host"};
    }
    return Step{kVersion +
                counted(user_.empty() ? std::string{kAnonymous} : std::string{kAnonymous, kPassword})};
  }

  Result<Step> feed(std::string_view bytes) override {
    reply_ += bytes;
    if (reply_.size() < 2) return Step{};
    if (awaited_ != Reply::kLogin && reply_[0] != kVersion) return Error{"its answer is not SOCKS5"};
    if (awaited_ == Reply::kConnection) return connected();

    const char answer = std::exchange(reply_, {})[1];
    if (awaited_ == Reply::kMethod && answer == kPassword && !user_.empty()) {
      awaited_ = Reply::kLogin;
      return Step{kLoginVersion + counted(user_) + counted(password_)};
    }
    if (answer != 0) return Error{"it wants another user and password"};
    awaited_ = Reply::kConnection;
    return Step{std::string{kVersion, kConnect, 0} + destination() +
                std::string{static_cast<char>(server_.port >> 8), static_cast<char>(server_.port)}};
  }

 private:
  enum class Reply { kMethod, kLogin, kConnection };
  static constexpr char kVersion = 5, kLoginVersion = 1, kConnect = 1;
  static constexpr char kAnonymous = 0, kPassword = 2;
  static constexpr char kIpv4 = 1, kName = 3, kIpv6 = 4;

  static std::string counted(const std::string& text) { return static_cast<char>(text.size()) + text; }

  std::string destination() const {
    std::array<char, 16> address{};
    const char* host = server_.host.c_str();
    if (inet_pton(AF_INET, host, address.data()) == 1) return kIpv4 + std::string(address.data(), 4);
    if (inet_pton(AF_INET6, host, address.data()) == 1) return kIpv6 + std::string(address.data(), 16);
    return kName + counted(server_.host);
  }

  // The reply holds a version, a status, a reserved byte, an address type, the address and a port.
  Result<Step> connected() const {
    const auto byte = [&](std::size_t index) -> std::size_t {
      return static_cast<unsigned char>(reply_[index]);
    };
    if (byte(1) != 0) return Error{fmt::format("it refused with SOCKS5 code {}", byte(1))};
    if (reply_.size() < 5) return Step{};
    const std::size_t address_size = reply_[3] == kIpv4 ? 4 : reply_[3] == kIpv6 ? 16 : 1 + byte(4);
    return Step{.is_open = reply_.size() >= 4 + address_size + 2};
  }

  Url server_;
  std::string user_;
  std::string password_;
  Reply awaited_ = Reply::kMethod;
  std::string reply_;
};

}  // namespace

std::unique_ptr<Tunnel> Tunnel::through(const Url& proxy, const Url& server) {
  if (proxy.scheme.starts_with("socks5")) return std::make_unique<SocksTunnel>(proxy, server);
  return std::make_unique<HttpTunnel>(proxy, server);
}

}  // namespace rayferry::net
