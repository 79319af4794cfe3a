#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/chrono.h"
#include "base/text.h"

namespace rayferry::dispatcher {

struct ReasonCode {
  // If a job waits for this reason, the metric of waiting jobs counts it under this label.
  std::string_view wait_label;
};

// Why a job waits, is refused, or is stopped. Code may look at the code, and only people look at the message.
// The default value stands for no reason at all.
struct Reason {
  const ReasonCode* code = nullptr;
  std::string message;

  explicit operator bool() const { return code != nullptr; }
  bool is(const ReasonCode& other) const { return code == &other; }
  friend bool operator==(const Reason&, const Reason&) = default;
};

namespace reason {

// These are the types that a reason's parameters can have, and how each is put into words.
using Text = std::string_view;
using List = std::vector<std::string>;
// A name or value that somebody has typed is shown in quotes.
struct Quoted {
  Quoted(const std::string& value) : text(in_quotes(value)) {}
  std::string text;
};
// Text from a cluster may be long or hold control characters, so it is shortened and escaped.
struct Untrusted {
  Untrusted(const std::string& value) : text(printable(shorten(value, 300))) {}
  std::string text;
};

inline std::string in_words(Text text) { return std::string(text); }
inline std::string in_words(const List& list) { return join(list, ", "); }
inline std::string in_words(const Quoted& value) { return value.text; }
inline std::string in_words(const Untrusted& value) { return value.text; }
inline std::string in_words(std::int64_t number) { return std::to_string(number); }
inline std::string in_words(Duration duration) { return format_duration(duration); }
inline std::string in_words(WallTime time) { return format_time(time); }

// A code with its sentence. The compiler checks that the sentence asks for no more parameters than there are.
template <typename... Parameters>
struct Code : ReasonCode {
  using Sentence = fmt::basic_format_string<char, decltype(in_words(std::declval<Parameters>()))...>;
  constexpr Code(Sentence words, std::string_view label = "") : ReasonCode{label}, sentence(words) {}
  Reason operator()(const Parameters&... values) const {
    return {this, fmt::format(sentence, in_words(values)...)};
  }
  Sentence sentence;
};

}  // namespace reason
}  // namespace rayferry::dispatcher
