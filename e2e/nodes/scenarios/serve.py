"""A fake of Ray Serve, which answers as its dashboard and its proxy do when an application is running."""

import http.server
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"applications": {"app": {"status": "RUNNING"}}}')

    do_GET = do_PUT = answer


for port in 8265, 8000:
    threading.Thread(target=http.server.ThreadingHTTPServer(("", port), Handler).serve_forever).start()
