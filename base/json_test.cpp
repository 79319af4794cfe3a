// These tests cover Json and its two written forms, JSON and YAML.
#include "base/json.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/yaml.h"
#include "testing/dice.h"
#include "testing/result.h"

namespace rayferry {
namespace {

using namespace std::string_view_literals;

std::string awkward_text(Dice& dice) {
  return dice.text(4, {"a",  "no", "null", "0", "1",  "e3",     ".",      "-",      "--",     "_",
                       " ",  ":",  "#",    "'", "\"", "\\",     "\n",     "\r",     "\t",     "\0"sv,
                       "<<", "*",  "&",    "!", "|",  ">",      "%",      "@",      ",",      "[",
                       "}",  "?",  "~",    "é", "😀", "\u0085", "\u00a0", "\u2028", "\ufeff", "\x7f"});
}

Json any_value(Dice& dice, int depth, bool with_nulls = true) {
  Json value = Json::object();
  switch (dice.below(depth > 0 ? 8 : 5)) {
    case 0:
      return with_nulls && dice.below(2) == 0 ? Json() : Json(dice.below(2) == 0);
    case 1:
      return static_cast<std::int64_t>(dice.bits()) >> dice.below(64);
    case 2:
      if (const auto real = std::bit_cast<double>(dice.bits()); std::isfinite(real)) return real;
      return 0.5;
    case 3:
    case 4:
      return awkward_text(dice);
    case 5:
      value = Json::array();
      for (auto left = dice.below(4); left > 0; --left) value.push(any_value(dice, depth - 1, with_nulls));
      return value;
    default:
      for (auto left = dice.below(4); left > 0; --left) {
        const std::string key = awkward_text(dice);
        value.set(key, any_value(dice, depth - 1, with_nulls));
      }
      return value;
  }
}

Json yaml(std::string_view text) {
  const auto value = parse_yaml(text);
  REQUIRE_MESSAGE(value, error_of(value));
  return *value;
}

// Unlike JSON, the YAML 1.1 of Kubernetes takes these three characters literally only if they are escaped.
std::string escaped_for_yaml(std::string json) {
  for (const auto& [raw, escape] :
       {std::pair{"\x7f"sv, "\\u007f"}, {"\u0085"sv, "\\u0085"}, {"\u2028"sv, "\\u2028"}}) {
    for (auto at = json.find(raw); at != std::string::npos; at = json.find(raw, at))
      json.replace(at, raw.size(), escape);
  }
  return json;
}

std::string nested(std::size_t depth, std::string_view core = "") {
  return std::string(depth, '[').append(core).append(depth, ']');
}

TEST_CASE("reading what is absent or of another type gives an empty value") {
  const Json value = R"({"n": 1, "list": [{"name": "a"}, {}]})"_json;
  CHECK(value["x"]["y"].item(3).is_null());
  CHECK(value["n"].str().empty());
  CHECK(value["n"].items().empty());
  CHECK(value["list"].integer(7) == 7);
  CHECK(value["list"].find("name", "a") == value["list"].item(0));
  CHECK(value["list"].find("name", "").is_null());
}

TEST_CASE("documents share their equal parts, and stay independent") {
  const Json first = R"({"spec": {"b": [1, "x"], "a": null}, "version": 1})"_json;
  Json second = R"({"spec": {"b": [1, "x"], "a": null}, "version": 2})"_json;
  CHECK(&first["spec"].members() == &second["spec"].members());
  second.edit({"spec", "b"}).push(2);
  CHECK(first["spec"].dump() == R"({"a":null,"b":[1,"x"]})");
  CHECK(R"({"b": [1, "x"], "a": null})"_json == first["spec"]);
  for (const char* text : {"[1]", "[1.0]", R"(["1"])", "[[]]", "[{}]", "[null]", R"(["null"])"}) {
    CHECK(Json::parse(text)->dump() == text);
  }
}

TEST_CASE("invalid UTF-8 is found at any offset") {
  for (std::size_t offset = 0; offset < 20; ++offset) {
    const std::string start = "\"" + std::string(offset, 'a');
    CHECK(Json::parse(start + "\u00e9aaaaaaaa\""));
    CHECK(!Json::parse(start + "\xC3zzzzzzzz\""));
    CHECK(!Json::parse(start + "\xF0"));
  }
}

TEST_CASE("a control character is escaped at any offset") {
  for (char control = 0; control < ' '; ++control) {
    for (std::size_t offset = 0; offset < 48; ++offset) {
      const Json text = std::string(offset, 'a') + control + std::string(48, 'z');
      REQUIRE(text.dump().find(control) == std::string::npos);
      REQUIRE(*Json::parse(text.dump()) == text);
    }
  }
}

TEST_CASE("editing a copy leaves the original alone") {
  const Json original = R"({"a": {"b": [1], "c": 2}})"_json;
  Json copy = original;
  copy.edit({"a", "b"}).push(2);
  copy.erase({"a", "c"}).set({"d", "e"}, "f");
  CHECK(original == R"({"a": {"b": [1], "c": 2}})"_json);
  CHECK(copy == R"({"a": {"b": [1, 2]}, "d": {"e": "f"}})"_json);
  copy = copy["a"];
  CHECK(copy == R"({"b": [1, 2]})"_json);
}

TEST_CASE("erasing a path removes a null member too, and creates nothing") {
  Json value = R"({"a": {"b": null}, "n": 1})"_json;
  value.erase({"a", "b"}).erase({"x", "y"}).erase({"n", "y"});
  CHECK(value == R"({"a": {}, "n": 1})"_json);
}

TEST_CASE("JSON is written with sorted keys, of which the last duplicate wins") {
  CHECK(R"({"b": 1, "a": 2, "b": 9223372036854775807})"_json.dump() == R"({"a":2,"b":9223372036854775807})");
  CHECK("[1]"_json.pretty() == "[\n  1\n]");
  CHECK(Json::array({std::nan(""), HUGE_VAL}).dump() == "[null,null]");
}

TEST_CASE("malformed JSON is refused") {
  for (const std::string_view text : {""sv, "{"sv, "[1,]"sv, "1 2"sv, "\"\xff\""sv, "{}\0junk"sv, "1e999"sv,
                                      "9e308"sv, R"("\udc00")"sv, R"({"\udc00":1})"sv}) {
    CHECK_MESSAGE(!Json::parse(text), std::string(text));
  }
}

TEST_CASE("numbers at the edge of a double are read exactly") {
  CHECK("0e100"_json.real() == 0);
  CHECK("1e-400"_json.real() == 0);
  CHECK("5e-324"_json.real() == 5e-324);
  CHECK("18446744073709551616"_json.real() == 0x1p64);
}

TEST_CASE("an omitted member is left out only under its parent") {
  CHECK(*Json::parse(R"({"k": 1, "p": {"a": 2.5, "k": [{"k": 3}, "x"], "z": 4}})", {"p", "k"}) ==
        R"({"k": 1, "p": {"a": 2.5, "z": 4}})"_json);
}

TEST_CASE("an omitted member ends where its brackets do, whatever its strings hold") {
  CHECK(*Json::parse(R"({"p": {"k": ["]", "\"]", "\\", {"}": []}], "z": 4}})", {"p", "k"}) ==
        R"({"p": {"z": 4}})"_json);
  CHECK_FALSE(Json::parse(R"({"p": {"k": ["]"}})", {"p", "k"}));
}

TEST_CASE("a document, or its stable member, is not parsed again while its text is the same") {
  const std::string spec = R"({"long": ")" + std::string(3000, 'x') + R"(}"})";
  const auto version = [&](const std::string& number) {
    return R"({"spec": )" + spec + R"(, "v": )" + number + "}";
  };
  const JsonParseOptions bare{.stable_key = "spec"}, wrapped{.stable_key = "spec", .wrapped_in = "object"};

  const Json reply = *Json::parse(version("1") + "\n", bare);
  const Json event = *Json::parse(R"({"type": "MODIFIED", "object": )" + version("1") + "}", wrapped);
  CHECK(&event["object"].members() == &reply.members());
  CHECK(event["type"] == "MODIFIED");

  const Json next = *Json::parse(R"({"object": )" + version("2") + R"(, "type": "MODIFIED"})", wrapped);
  CHECK(&next["object"]["spec"].members() == &reply["spec"].members());
  CHECK(next["object"] == *Json::parse(version("2")));
  CHECK_FALSE(Json::parse(version("1") + "x", bare));
  CHECK_FALSE(Json::parse(R"({"object": )" + version("1") + "]", wrapped));
}

TEST_CASE("nesting is bounded") {
  CHECK(Json::parse(nested(Json::kMaxDepth)));
  CHECK(error_of(Json::parse(nested(1'000'000))).ends_with("a value is nested deeper than 256 levels"));
  CHECK(parse_yaml(nested(Json::kMaxDepth)));
  CHECK(error_of(parse_yaml(nested(5000))) == "line 1: a value is nested deeper than 256 levels");
  CHECK(error_of(parse_yaml("- &a " + nested(200) + "\n- " + nested(200, "*a"))) ==
        "line 2: a value is nested deeper than 256 levels");
}

TEST_CASE("on request, what is nested too deeply is cut off, and the rest is read") {
  const std::string deep = nested(10'000);
  const auto parsed =
      Json::parse(R"({"p": {"k": )" + deep + R"(}, "deep": )" + deep + R"(, "z": 1})", {"p", "k", true});
  REQUIRE(parsed);
  CHECK((*parsed)["p"] == Json::object());
  CHECK((*parsed)["z"] == 1);
  CHECK((*parsed)["deep"].dump() == nested(Json::kMaxDepth - 1, "null"));
  CHECK_FALSE(Json::parse(nested(1'000'000), {.truncate_deep_values = true}));
  CHECK(Json::parse(deep, {.truncate_deep_values = true}));
}

TEST_CASE("a merge patch holds only what changed") {
  CHECK(merge_diff(R"({"a": {"b": 1, "c": 2}, "d": [1], "e": 1})"_json,
                   R"({"a": {"b": 1}, "d": [1, 2], "e": 1})"_json) ==
        R"({"a": {"c": null}, "d": [1, 2]})"_json);
}

TEST_CASE("property: a merge patch leads from any value to any other") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Json from = any_value(dice, 3, false);
    const Json to = any_value(dice, 3, false);
    REQUIRE(merge_patched(from, merge_diff(from, to)) == to);
  }
}

TEST_CASE("property: any value survives JSON and YAML") {
  for (int seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Json value = any_value(dice, 3);
    CAPTURE(value);
    REQUIRE(*Json::parse(value.dump()) == value);
    REQUIRE(yaml(escaped_for_yaml(value.pretty())) == value);
    REQUIRE(yaml(to_yaml(value)) == value);
  }
}

TEST_CASE("YAML scalars are typed as Kubernetes types them") {
  CHECK(yaml("[yes, Off, y, ~, null, 0644, 0x1F, 0b11, 1_000, -7, +7, 089, 1e3, 2.0, .5]").dump() ==
        "[true,false,true,null,null,420,31,3,1000,-7,7,89,1000,2,0.5]");
  CHECK(yaml("['true', \"1\", !!str 2, 500m, 1.2.3, 2024-01-02, 1:30, nan, 0x, 1e]") ==
        R"(["true", "1", "2", "500m", "1.2.3", "2024-01-02", "1:30", "nan", "0x", "1e"])"_json);
  CHECK(yaml("{on: 1, 80: 2}") == R"({"on": 1, "80": 2})"_json);
}

TEST_CASE("YAML reads the same however it was saved") {
  const Json clean = R"({"a": "b\nc\n", "d": 1})"_json;
  CHECK(yaml("\ufeff# note\r\n---\r\na: |\r\n  b\r\n  c\r\nd: 1 # one\r\n---\r\n") == clean);
  CHECK(yaml("a: |\r  b\r  c\rd: 1\r") == clean);
  CHECK(yaml("\ufeff{\n\t\"a\":\"b\\nc\\n\",\n\t\"d\":1\n}") == clean);
  CHECK(yaml("\xff\xfe"
             "d\0:\0 \0"
             "1\0\r\0\n\0"sv) == R"({"d": 1})"_json);
  CHECK(yaml(R"({"a": "😀\/"})")["a"] == "😀/");
  CHECK(yaml(R"("\_\N")") == "\u00a0\u0085");
  CHECK(yaml("# nothing\n").is_null());
}

TEST_CASE("own keys win over merged ones, and earlier merges over later") {
  CHECK(yaml("[&a {p: 1, q: 1}, &b {q: 2, r: 2}, {p: 3, <<: [*a, *b]}]").item(2) ==
        R"({"p":3,"q":1,"r":2})"_json);
  CHECK(yaml("'<<': 1") == R"({"<<": 1})"_json);
}

TEST_CASE("empty YAML documents are skipped") {
  CHECK(*parse_yaml_documents("---\na: 1\n---\n# none\n---\nb: 2\n") ==
        R"([{"a": 1}, {"b": 2}])"_json.items());
  CHECK(error_of(parse_yaml("a: 1\n---\nb: 2")) == "the text must hold one YAML document, but it holds 2");
}

TEST_CASE("bad YAML is refused with its line") {
  CHECK(error_of(parse_yaml("a: 1\nb: 2\na: 3")) == "line 3: the key \"a\" is already set on line 1");
  CHECK(error_of(parse_yaml("&a [*a]")) ==
        "line 1: an alias must refer to an anchor whose value ends before it");
  CHECK(error_of(parse_yaml("<<: 1")) == "line 1: << takes a mapping or a list of mappings");
  CHECK(error_of(parse_yaml("[a]: 1")) == "line 1: a key must be text");
  CHECK(error_of(parse_yaml("a: caf\xe9")).starts_with("line 1: this is not plain text in UTF-8 or UTF-16"));
  CHECK(
      error_of(parse_yaml("a: 1\n# caf\xe9\nb: 2\n")).starts_with("line 2: this is not plain text in UTF-8"));
  CHECK(error_of(parse_yaml("a: 1\nb: \"\x7f\"")) ==
        "line 2: this is not plain text in UTF-8 or UTF-16 (control characters are not allowed)");
  CHECK(error_of(parse_yaml("a: \"\\q\""))
            .starts_with("line 1: the YAML is invalid at column 5: found unknown escape character"));
  CHECK(error_of(parse_yaml(","))
            .starts_with("line 1: the YAML is invalid at column 1: did not find expected node content"));
  CHECK(error_of(parse_yaml(R"({"a": "\ud83d\ude00"})"))
            .starts_with(
                "line 1: the YAML is invalid at column 10: found invalid Unicode character escape code"));
}

TEST_CASE("what an editor or a paste left behind is refused with its line") {
  CHECK(error_of(parse_yaml("```yaml\na: 1\n```\n"))
            .starts_with(
                "line 1: the YAML is invalid at column 1: found character that cannot start any token"));
  CHECK(error_of(parse_yaml("a:\u00a01\nb: 2\n")) ==
        "line 2: the YAML is invalid at column 2: mapping values are not allowed in this context");
  CHECK(error_of(parse_yaml("a:\n- b: 1\n\tc: 2\n"))
            .starts_with(
                "line 3: the YAML is invalid at column 1: found a tab character that violates indentation"));
}

TEST_CASE("a quote that is never closed does not swallow the rest of the file") {
  CHECK(!parse_yaml("a: \"b\nc: d\n"));
  CHECK(!parse_yaml("a: 'b\nc: d\n"));
  CHECK(yaml("a: |+\n  b\n\n")["a"] == "b\n\n");
  CHECK(yaml("a: |\n  b")["a"] == "b");
}

TEST_CASE("aliases cannot expand without bound") {
  std::string text = "- &a0 lol\n";
  for (int i = 0; i < 64; ++i) text += fmt::format("- &a{0} [*a{1}, *a{1}]\n", i + 1, i);
  CHECK(error_of(parse_yaml(text)).ends_with("aliases expand to more than 16 MiB"));
}

TEST_CASE("YAML is written in block style, with quotes only where they matter") {
  CHECK(to_yaml(R"({"a": [{"b": "no", "c": "500m"}], "d": {}, "e": null, "f": "12:30"})"_json) ==
        "a:\n  - b: \"no\"\n    c: 500m\nd: {}\ne: null\nf: \"12:30\"\n");
  const Json long_key = Json().set(std::string(2000, 'k'), 1);
  CHECK(yaml(to_yaml(long_key)) == long_key);
}

}  // namespace
}  // namespace rayferry
