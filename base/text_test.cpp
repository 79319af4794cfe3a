// These tests cover text and the things that are made of it: base64, URLs, files and log lines.
#include "base/text.h"

#include <doctest/doctest.h>

#include "base/base64.h"
#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/url.h"
#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry {
namespace {

std::string logged(log::Format format, log::Level level, std::string_view message, log::Fields fields) {
  std::string line;
  log::configure(log::Level::kInfo, format);
  log::redirect([&](std::string_view written) { line = written; });
  log::write(level, message, fields);
  log::redirect(nullptr);
  return line;
}

TEST_CASE("splitting trims the pieces and drops empty ones") {
  CHECK(join(split(" a, ,b c,,\r\n", ','), "|") == "a|b c");
  CHECK(split("", ',').empty());
  CHECK(cut("a=b=c", "=").second == "b=c");
  CHECK(cut("a", "=").first == "a");
  CHECK(lower("AÉz") == "aÉz");
}

TEST_CASE("an integer is the whole text, and fits") {
  CHECK(parse_integer("-12") == -12);
  for (const char* text : {"", " 1", "1x", "1.0", "9223372036854775808"}) CHECK(!parse_integer(text));
}

TEST_CASE("shortening never cuts a character") {
  CHECK(shorten("ééé", 6) == "ééé");
  CHECK(shorten("éééé", 6) == "é...");
  CHECK(shorten("abc", 2) == "..");
}

TEST_CASE("characters are counted, not bytes") { CHECK(count_characters("aé😀\xff") == 4); }

TEST_CASE("what could steer a terminal is escaped") {
  CHECK(printable("é😀\n\x1b[2J\xff") == "é😀\\n\\x1b[2J\\xff");
  CHECK(printable("a\tb") == "a b");
  CHECK(printable("\u009b\u2028") == "\\xc2\\x9b\\xe2\\x80\\xa8");
  CHECK(in_quotes("a\n") == "\"a\\n\"");
}

TEST_CASE("the short hash never changes") { CHECK(short_hash("foobar") == "bf9cf968"); }

TEST_CASE("base64 may be wrapped or unpadded, but not damaged") {
  CHECK(to_base64("foob") == "Zm9vYg==");
  CHECK(from_base64(" Zm9v\r\nYg==\n") == "foob");
  CHECK(from_base64("Zm9vYg") == "foob");
  for (const char* text : {"Z", "Zm9v=", "Zg==Zg==", "Zm-v"}) CHECK(!from_base64(text));
  CHECK(from_base64url("-_8") == "\xfb\xff");
}

TEST_CASE("a target splits into an encoded path and a decoded query") {
  CHECK(percent_encode("a/b c~é") == "a%2Fb%20c~%C3%A9");
  CHECK(percent_decode("100%+%zz%4") == "100%+%zz%4");
  const Target target = split_target("/a%2Fb?s=x%3Dy+z&flag");
  CHECK(target.path == "/a%2Fb");
  CHECK(target.query == std::map<std::string, std::string>{{"s", "x=y z"}, {"flag", ""}});
  CHECK(split_target("/a?b=%zz").path.empty());
}

TEST_CASE("an address to listen on needs a port, and brackets around an IPv6 host") {
  for (const std::string text :
       {":8080", "localhost:0", "10.0.0.1.nip.io:65535", "[fd00::1]:6443", "[fe80::1%eth0]:1"}) {
    const auto address = parse_listen_address(text);
    REQUIRE_MESSAGE(address, text);
    CHECK(join_host_port(address->host, *address->port) == text);
  }
  for (const std::string text :
       {"", "8080", "a:", "a:b", "a:-1", "a:65536", "::1:80", "[::1:80", "http://a:80", "a:80/"}) {
    CHECK_MESSAGE(!parse_listen_address(text), text);
  }
}

TEST_CASE("property: any bytes survive encoding, and print as valid text") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    std::string bytes(dice.below(20), '\0');
    for (char& byte : bytes) byte = static_cast<char>(dice.bits());
    REQUIRE(from_base64(to_base64(bytes)) == bytes);
    REQUIRE(percent_decode(percent_encode(bytes)) == bytes);
    REQUIRE(Json::parse(Json(printable(bytes)).dump()));
  }
}

TEST_CASE("a file that cannot be read is named, with the cause") {
  CHECK(read_file("/proc/self/status")->starts_with("Name:"));
  CHECK(error_of(read_file("/no/such\nfile")) == "/no/such\\nfile: No such file or directory");
  CHECK(error_of(read_file("/")) == "/: Is a directory");
  CHECK(error_of(read_file("/dev/zero")) == "/dev/zero: the file is larger than 16 MiB");
}

TEST_CASE("a value cannot forge a log line or a field") {
  CHECK(logged(log::Format::kText, log::Level::kInfo, "a\nb",
               {{"job", "x"}, {"none", ""}, {"why", "y z=\""}}) == R"(a\nb job=x why="y z=\"")");
  CHECK(logged(log::Format::kJson, log::Level::kWarn, "m", {{"why", "\",\"x\":\"\xff"}}) ==
        R"("msg":"m","why":"\",\"x\":\"\\xff")");
}

TEST_CASE("the log drops lines below its level, and cuts long values") {
  CHECK(logged(log::Format::kText, log::Level::kDebug, "m", {}).empty());
  CHECK(logged(log::Format::kText, log::Level::kInfo, std::string(10'000, 'm'), {}).size() == 4096);
}

}  // namespace
}  // namespace rayferry
