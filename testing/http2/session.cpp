#include "testing/http2/session.h"

#include "http/nghttp2.h"
#include "http/wire.h"

namespace rayferry::http::testing {

class Http2Session::Reply final : public Responder {
 public:
  Reply(std::weak_ptr<Http2Session> owner, std::int32_t id) : owner_(std::move(owner)), id_(id) {}
  ~Reply() override { finish(Stream::kAborted); }

  void send(Response response) override {
    begin(response.status, std::move(response.headers));
    write(response.body);
    end();
  }

  void begin(int status, Headers headers) override;

  void write(std::string_view piece) override {
    edit([&](Stream& stream) { stream.body += piece; });
  }
  void end() override { finish(Stream::kEnded); }
  void abort() override { finish(Stream::kAborted); }

  bool is_full() const override {
    const Stream* stream = unfinished();
    return stream != nullptr && stream->body.size() - stream->sent >= kFullAtBytes;
  }
  void pause(bool /*paused*/) override {}
  void listen(Listener listener) override {
    if (Stream* stream = unfinished()) stream->on_drained = std::move(listener.on_drained);
  }
  void on_abandoned(std::function<void()> callback) override {
    if (Stream* stream = unfinished()) stream->on_abandoned = std::move(callback);
  }
  std::string verified_peer(const std::string& /*ca_pem*/) const override { return {}; }

 private:
  using Stream = Http2Session::Stream;

  Stream* unfinished() const {
    const auto owner = owner_.lock();
    if (!owner) return nullptr;
    const auto found = owner->streams_.find(id_);
    return found == owner->streams_.end() || found->second.stage >= Stream::kEnded ? nullptr : &found->second;
  }

  template <typename Change>
  void edit(const Change& change) {
    Stream* stream = unfinished();
    if (stream == nullptr) return;
    const auto owner = owner_.lock();
    change(*stream);
    nghttp2_session_resume_data(owner->session_.get(), id_);
    owner->advance_soon();
  }

  void finish(Stream::Stage stage) {
    // The callback is destroyed last, because it may own this Reply.
    std::function<void()> on_abandoned;
    edit([&](Stream& stream) {
      if (std::exchange(stream.stage, stage) == Stream::kUnanswered)
        nghttp2_submit_rst_stream(owner_.lock()->session_.get(), NGHTTP2_FLAG_NONE, id_,
                                  NGHTTP2_INTERNAL_ERROR);
      on_abandoned.swap(stream.on_abandoned);
    });
  }

  std::weak_ptr<Http2Session> owner_;
  std::int32_t id_;
};

struct Http2Session::Callbacks {
  static Http2Session& of(void* owner) { return *static_cast<Http2Session*>(owner); }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_bytes,
                       std::size_t name_size, const std::uint8_t* value_bytes, std::size_t value_size,
                       std::uint8_t, void* owner) {
    Request& request = of(owner).streams_[frame->hd.stream_id].request;
    const std::string_view name = as_text(name_bytes, name_size), value = as_text(value_bytes, value_size);
    if (name == ":method") request.method = value;
    if (name == ":path") request.target = value;
    if (name == ":authority") request.headers.emplace_back("Host", value);
    if (!name.starts_with(':')) request.headers.emplace_back(name, value);
    return 0;
  }

  static int on_body(nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
                     std::size_t size, void* owner) {
    of(owner).streams_[id].request.body += as_text(bytes, size);
    return 0;
  }

  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* owner) {
    const std::int32_t id = frame->hd.stream_id;
    if (id == 0 || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
    Http2Session& self = of(owner);
    if (self.options_.refuse_with != 0)
      return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, self.options_.refuse_with);
    self.deferred_.emplace_back([&self, id, request = std::move(self.streams_[id].request)]() mutable {
      self.options_.handler(std::move(request), std::make_shared<Reply>(self.weak_from_this(), id));
    });
    return 0;
  }

  static int on_close(nghttp2_session*, std::int32_t id, std::uint32_t, void* owner) {
    auto stream = of(owner).streams_.extract(id);
    if (stream && stream.mapped().on_abandoned)
      of(owner).deferred_.push_back(std::move(stream.mapped().on_abandoned));
    return 0;
  }

  static ssize_t read_body(nghttp2_session*, std::int32_t id, std::uint8_t* buffer, std::size_t size,
                           std::uint32_t* flags, nghttp2_data_source*, void* owner) {
    Stream& stream = of(owner).streams_.at(id);
    const std::size_t count = stream.body.copy(reinterpret_cast<char*>(buffer), size, stream.sent);
    stream.sent += count;
    if (stream.sent < stream.body.size()) return static_cast<ssize_t>(count);
    stream.body = {};
    stream.sent = 0;
    if (count > 0 && stream.on_drained) of(owner).deferred_.push_back(stream.on_drained);
    if (stream.stage == Stream::kEnded) *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (count > 0 || stream.stage == Stream::kEnded) return static_cast<ssize_t>(count);
    return stream.stage == Stream::kAborted ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : NGHTTP2_ERR_DEFERRED;
  }

  static nghttp2_session* new_session(Http2Session* owner) {
    nghttp2_session* session = nullptr;
    nghttp2_session_server_new(&session, callback_table<Callbacks>().get(), owner);
    return session;
  }
};

void Http2Session::Reply::begin(int status, Headers headers) {
  edit([&](Stream& stream) {
    if (std::exchange(stream.stage, Stream::kAnswering) != Stream::kUnanswered) return;
    const std::string code = std::to_string(status);
    std::vector<nghttp2_nv> fields{header_field(":status", code)};
    for (const auto& [name, value] : headers) {
      if (!is_framing_header(name)) fields.push_back(header_field(name, value));
    }
    const nghttp2_data_provider body{.read_callback = Callbacks::read_body};
    nghttp2_submit_response(owner_.lock()->session_.get(), id_, fields.data(), fields.size(), &body);
  });
}

Http2Session::Http2Session(Clock& clock, net::Socket socket, Options options)
    : clock_(clock),
      socket_(std::move(socket)),
      options_(std::move(options)),
      session_(Callbacks::new_session(this), nghttp2_session_del) {
  socket_.set_owner(*this);
  const nghttp2_settings_entry limit{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, options_.max_streams};
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, &limit, 1);
  advance_soon();
}

void Http2Session::go_away() {
  nghttp2_submit_goaway(session_.get(), NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_.get()), NGHTTP2_NO_ERROR, nullptr,
                        0);
  advance();
}

void Http2Session::on_data(std::string_view bytes) {
  if (silent_) return;
  nghttp2_session_mem_recv(session_.get(), as_bytes(bytes), bytes.size()) < 0 ? on_closed("") : advance();
}

void Http2Session::on_closed(const std::string& /*error*/) {
  const auto self = shared_from_this();
  options_.on_closed();
  for (auto& [id, stream] : std::exchange(streams_, {})) {
    if (stream.on_abandoned) stream.on_abandoned();
  }
}

void Http2Session::advance_soon() {
  if (!advancing_) advancing_ = clock_.after(0s, [this] { advance(); });
}

void Http2Session::advance() {
  const auto self = shared_from_this();
  for (const auto& work : std::exchange(deferred_, {})) work();
  advancing_.reset();
  for (std::string frames; !silent_ && socket_.unsent() == 0 && !(frames = next_frames(*session_)).empty();)
    socket_.write(frames);
  if (!deferred_.empty()) advance_soon();
}

}  // namespace rayferry::http::testing
