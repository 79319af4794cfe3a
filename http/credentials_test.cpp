#include "http/credentials.h"

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "base/json.h"
#include "net/tls.h"
#include "testing/http_rig.h"
#include "testing/result.h"

namespace rayferry::http::testing {
namespace {

constexpr const char* kVersion = "client.authentication.k8s.io/v1";

// Returns a shell command that prints an ExecCredential. `status` may use shell variables.
std::string printing(const std::string& status) {
  return std::string(R"(cat <<END
{"kind": "ExecCredential", "apiVersion": ")") +
         kVersion + R"(", "status": {)" + status + "}}\nEND\n";
}

struct Authenticating : Rig {
  void use_plugin(const std::string& script) {
    connection.exec = {kVersion, "sh", {"-c", script}, {{"RUNS", files.path() + "/runs"}}};
  }
  // This plugin's tokens are t1, t2 and so on.
  void use_counting_plugin() {
    use_plugin("echo >> $RUNS; " + printing(R"x("token": "t$(wc -l < $RUNS)")x"));
  }
  void accept_only(const std::string& authorization) {
    handler = [authorization](Request request, auto reply) {
      reply->send({header(request.headers, "Authorization") == authorization ? 200 : 401});
    };
  }

  Folder files;
  ManualClock clock;
};

TEST_CASE_FIXTURE(Authenticating, "basic authentication is sent, and not repeated when refused") {
  connection.basic_auth = "user:password";
  accept_only("Basic dXNlcjpwYXNzd29yZA==");
  CHECK(get().status == 200);
  accept_only("another");
  CHECK(get().status == 401);
  CHECK(seen.size() == 2);
}

TEST_CASE_FIXTURE(Authenticating,
                  "a token file is read again within a minute, and a bad one changes nothing") {
  connection.token = {"in place", files.write("token", "one\r\n")};
  Authenticator authenticator(clock, connection, nullptr);
  REQUIRE(authenticator.load());
  const Credentials first = *authenticator.current();
  CHECK(first.authorization == "Bearer one");

  files.write("token", "two");
  CHECK(*authenticator.current() == first);
  clock.advance(59s);
  CHECK(authenticator.current()->authorization == "Bearer two");
  CHECK(authenticator.current()->tls == first.tls);

  SUBCASE("empty") { files.write("token", "\n"); }
  SUBCASE("gone") { std::filesystem::remove(connection.token.file); }
  clock.advance(59s);
  CHECK(authenticator.current()->authorization == "Bearer two");
}

TEST_CASE_FIXTURE(Authenticating, "a token in place serves until its file appears") {
  connection.token = {"in-place", files.path() + "/token"};
  accept_only("Bearer in-place");
  CHECK(get().status == 200);
}

TEST_CASE_FIXTURE(Authenticating, "a refused token file is read again at once") {
  connection.token.file = files.write("token", "old");
  const auto api = client();
  files.write("token", "new");
  accept_only("Bearer new");
  CHECK(send(*api, {"POST", "/"}).status == 200);
  CHECK(seen.size() == 2);
}

TEST_CASE_FIXTURE(Authenticating, "a new authority file is taken up, even while the token file is bad") {
  connection.certificate_authority = {.file = files.write("ca.crt", authority.certificate)};
  connection.token.file = files.write("token", "token");
  Authenticator authenticator(clock, connection, nullptr);
  REQUIRE(authenticator.load());
  const net::TlsContext first = authenticator.current()->tls;
  files.write("token", "");
  files.write("ca.crt", pki::make_authority("next").certificate);
  clock.advance(59s);
  CHECK(authenticator.current()->tls != first);
}

TEST_CASE_FIXTURE(Authenticating, "a new client certificate is shown on a new connection") {
  files.write_identity(pki::issue(authority, "old", {}, {}));
  connection.client_certificate.file = files.path() + "/tls.crt";
  connection.client_key.file = files.path() + "/tls.key";
  handler = [&](Request, auto reply) {
    reply->send({reply->verified_peer(authority.certificate) == "new" ? 200 : 401});
  };
  const auto api = client();
  CHECK(send(*api).status == 401);
  files.write_identity(pki::issue(authority, "new", {}, {}));
  CHECK(send(*api).status == 200);
}

TEST_CASE_FIXTURE(Authenticating, "a credential that cannot be used is refused by its field") {
  std::string expected;
  SUBCASE("authority") {
    connection.certificate_authority.data = "text";
    expected = "certificate-authority holds no PEM certificate";
  }
  SUBCASE("key") {
    connection.client_certificate.data = authority.certificate;
    connection.client_key.data = "secret";
    expected = "client-certificate: the key is not an unencrypted PEM private key";
  }
  SUBCASE("token file") {
    connection.token.file = files.write("token", "");
    expected = "tokenFile: " + connection.token.file + ": the file is empty";
  }
  CHECK(error_of(loop->client(connection)) == expected);
}

TEST_CASE_FIXTURE(Authenticating, "requests share one run of a plugin, and one more after a 401") {
  use_counting_plugin();
  const auto api = client();
  for (const std::string token : {"t1", "t1", "t2"}) {
    accept_only("Bearer " + token);
    const auto first = stream(*api);
    const auto second = stream(*api);
    await([&] { return first->end && second->end; });
    CHECK(first->end->status == 200);
    CHECK(second->end->status == 200);
  }
  accept_only("nothing");
  seen.clear();
  CHECK(send(*api).status == 401);
  CHECK(seen.size() == 2);
}

TEST_CASE_FIXTURE(Authenticating, "a plugin's token is kept until it expires") {
  use_counting_plugin();
  std::function<void(Result<ExecCredential>)> answer;
  Authenticator authenticator(clock, connection, [&](auto done) {
    answer = std::move(done);
    return Handle();
  });
  REQUIRE(authenticator.load());
  CHECK(authenticator.current() == nullptr);
  const Handle waiting = authenticator.refresh([](const Result<Credentials>&) {});
  answer(ExecCredential{.token = "token", .expiry = clock.wall() + 1h});
  clock.advance(59min);
  CHECK(authenticator.current() != nullptr);
  clock.advance(1min);
  CHECK(authenticator.current() == nullptr);
}

TEST_CASE_FIXTURE(Authenticating, "a plugin may give a certificate") {
  const pki::Identity identity = pki::issue(authority, "from-plugin", {}, {});
  Json credential = Json::object({{"kind", "ExecCredential"}, {"apiVersion", kVersion}});
  credential.edit("status")
      .set("clientCertificateData", identity.certificate)
      .set("clientKeyData", identity.key);
  use_plugin("cat " + files.write("credential", credential.dump()));
  handler = [&](Request, auto reply) { reply->send({200, {}, reply->verified_peer(authority.certificate)}); };
  CHECK(get().body == "from-plugin");
}

TEST_CASE_FIXTURE(Authenticating, "a static token disables the plugin") {
  use_plugin("exit 1");
  connection.token.data = "static";
  CHECK(get().status == 200);
}

TEST_CASE_FIXTURE(Authenticating, "a plugin that fails is named, and never quoted") {
  const auto failure = [&](const std::string& script) {
    use_plugin(script);
    return get().error;
  };
  CHECK(failure("echo secret; exit 3") == "the credential plugin sh exited with status 3");
  CHECK(failure("kill -9 $$") == "the credential plugin sh was ended by signal 9");
  CHECK(failure("echo secret") == "the credential plugin sh did not print an ExecCredential");
  CHECK(failure("yes secret") == "the credential plugin sh wrote more than 1 MiB");
  CHECK(contains(failure(printing("")), "neither a token nor a certificate"));
  CHECK(contains(failure(printing(R"("clientKeyData": "k")")), "only one of"));
  CHECK(contains(failure(printing(R"("token": "t", "expirationTimestamp": "soon")")), "RFC 3339"));
  CHECK(contains(failure(printing(R"("token": "a\nb")")), "line break"));
  CHECK(contains(failure(R"(echo '{"kind": "ExecCredential", "apiVersion": "v0"}')"), kVersion));
  connection.exec = {.command = files.path() + "/absent", .install_hint = "install it\n"};
  CHECK(get().error.ends_with("absent cannot be started: No such file or directory; install it"));
  CHECK(seen.empty());
}

TEST_CASE_FIXTURE(Authenticating, "a plugin that is not on PATH is reported, and nothing runs in its place") {
  for (const std::vector<std::string>& args : {std::vector<std::string>{"true"}, {}}) {
    connection.exec = {.command = "rayferry-absent-plugin", .args = args, .install_hint = "install it"};
    REQUIRE(get().error.ends_with("plugin cannot be started: No such file or directory; install it"));
  }
}

TEST_CASE_FIXTURE(Authenticating,
                  "a plugin has finished when it exits, even if its child keeps the output open") {
  use_plugin("sleep 600 2>/dev/null & echo $! > $RUNS; " + printing(R"("token": "t")"));
  accept_only("Bearer t");
  CHECK(get().status == 200);
  CHECK(kill(std::stoi(*read_file(files.path() + "/runs")), SIGKILL) == 0);
}

TEST_CASE_FIXTURE(Authenticating, "a plugin gets its arguments and its environment unchanged") {
  const std::string script = printing(R"("token": "$0|$1|$2|$HOME|$LIST")");
  connection.exec = {kVersion, "sh", {"-c", script, "a 'b'", "", "$c"}, {{"HOME", "/h"}, {"LIST", "d::e=f"}}};
  accept_only("Bearer a 'b'||$c|/h|d::e=f");
  CHECK(get().status == 200);
}

TEST_CASE_FIXTURE(Authenticating, "a plugin that hangs is given up, and blocks nobody") {
  use_plugin("exec sleep 600");
  std::string error;
  const Handle run = run_plugin(*loop, *connection.exec, 20ms,
                                [&](Result<ExecCredential> credential) { error = error_of(credential); });
  await([&] { return !error.empty(); });
  CHECK(contains(error, "did not finish in"));
}

TEST_CASE_FIXTURE(Authenticating, "a plugin inherits no socket, and dies with its client") {
  use_plugin("ls -l /proc/$$/fd/ | grep -v ' [012] -> ' > $RUNS.fds; echo $$ > $RUNS; exec sleep 600");
  auto api = client();
  const auto call = stream(*api);
  const auto poll = [&](const std::function<bool()>& condition) {
    Handle tick;
    await([&] {
      tick = loop->after(5ms, [] {});
      return condition();
    });
  };
  poll([&] {
    const auto text = read_file(files.path() + "/runs");
    return text && text->ends_with('\n');
  });
  CHECK_FALSE(contains(*read_file(files.path() + "/runs.fds"), "socket"));
  const int id = std::stoi(*read_file(files.path() + "/runs"));
  api.reset();
  poll([&] { return kill(id, 0) != 0; });
}

TEST_CASE("a certificate tells when it expires") {
  const auto left = net::certificate_expiry(pki::make_authority("a").certificate).value() -
                    std::chrono::system_clock::now();
  CHECK(std::chrono::round<std::chrono::days>(left).count() == 365);
}

}  // namespace
}  // namespace rayferry::http::testing
