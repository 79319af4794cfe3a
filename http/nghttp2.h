#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <string>
#include <string_view>

// nghttp2 takes and gives text as unsigned bytes.
namespace rayferry::http {

inline const std::uint8_t* as_bytes(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

inline std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies the field, and puts its name in lower case.
inline nghttp2_nv header_field(std::string_view name, std::string_view value) {
  return {const_cast<std::uint8_t*>(as_bytes(name)), const_cast<std::uint8_t*>(as_bytes(value)), name.size(),
          value.size(), NGHTTP2_NV_FLAG_NONE};
}

// Returns a table of the four static functions of `Callbacks` through which a session reports on its streams.
template <typename Callbacks>
auto callback_table() {
  nghttp2_session_callbacks* table = nullptr;
  nghttp2_session_callbacks_new(&table);
  nghttp2_session_callbacks_set_on_header_callback(table, Callbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, Callbacks::on_body);
  nghttp2_session_callbacks_set_on_frame_recv_callback(table, Callbacks::on_frame);
  nghttp2_session_callbacks_set_on_stream_close_callback(table, Callbacks::on_close);
  return std::shared_ptr<nghttp2_session_callbacks>(table, nghttp2_session_callbacks_del);
}

// Returns the session's next frames, enough to fill a few TLS records. The result is empty if there are none.
inline std::string next_frames(nghttp2_session& session) {
  constexpr std::size_t kEnoughBytes = 64 << 10;
  std::string frames;
  const std::uint8_t* frame = nullptr;
  for (ssize_t size = 0;
       frames.size() < kEnoughBytes && (size = nghttp2_session_mem_send(&session, &frame)) > 0;)
    frames += as_text(frame, size);
  return frames;
}

}  // namespace rayferry::http
