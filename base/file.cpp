#include "base/file.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/text.h"

namespace rayferry {

Result<std::string> read_file_within(const std::string& path, std::size_t max_bytes) {
  const auto failure = [&](std::string_view cause) {
    return Error{fmt::format("{}: {}", printable(path), cause)};
  };
  if (path.find('\0') != std::string::npos) return failure("a file name cannot hold a NUL character");
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (!file) return failure(std::generic_category().message(errno));

  // A pipe has no size to ask for, so the limit is checked while reading.
  std::string content;
  std::array<char, 16384> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    content.append(block.data(), size);
    if (content.size() > max_bytes)
      return failure(fmt::format("the file is larger than {} MiB", max_bytes >> 20U));
  }
  if (std::ferror(file.get()) != 0) return failure(std::generic_category().message(errno));
  return content;
}

Result<std::string> read_text_file(const std::string& path) {
  const auto content = read_file(path);
  if (!content) return Error{content.error()};
  // RapidJSON sees a byte order mark only if it has four bytes to look at.
  const std::string padded = *content + std::string(4, '\0');
  rapidjson::MemoryStream bytes(padded.data(), padded.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> in(bytes);
  rapidjson::StringBuffer out;
  bool valid = true;
  while (valid && in.Peek() != 0)
    valid = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Validate(in, out);
  std::string text = absl::StrReplaceAll(out.GetString(), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (valid && bytes.Tell() > content->size()) return text;
  return Error{fmt::format("{}: line {} is not plain text in UTF-8 or UTF-16", printable(path),
                           std::ranges::count(text, '\n') + 1)};
}

}  // namespace rayferry
