"""Stand in for a site's proxy: serve_proxy.py PORT

No source has its list of sites, so it refuses every one, and no page can come to depend on it.
"""

import subprocess
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Refusal(BaseHTTPRequestHandler):
    def do_CONNECT(self) -> None:
        subprocess.run(["/lab/bin/note-stand-in", "proxy"], check=True)
        self.send_error(HTTPStatus.FORBIDDEN)

    do_GET = do_HEAD = do_POST = do_CONNECT


if __name__ == "__main__":
    ThreadingHTTPServer(("", int(sys.argv[1])), Refusal).serve_forever()
