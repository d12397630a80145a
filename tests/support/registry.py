"""A private registry on loopback, with one package, `answer`, for pip, uv, npm, Cargo and Go."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "made-up-registry-token"
_LOGINS = (TOKEN, f"Bearer {TOKEN}", f"Basic {base64.b64encode(f'user:{TOKEN}'.encode()).decode()}")
_WHEEL = "answer-1-py3-none-any.whl"


@contextmanager
def private_registry():
    """Yields its host and port. Go sends no login without TLS, so its part asks for none."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_let_in = self.path.startswith("/go/") or self.headers["Authorization"] in _LOGINS
            body = pages.get(self.path, b"") if is_let_in else b""
            self.send_response(200 if body else 404 if is_let_in else 401)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"127.0.0.1:{server.server_port}"
        pages |= _python() | _npm(host) | _cargo(host) | _go()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield host
        server.shutdown()


def _python():
    files = {
        "answer.py": "VALUE = 42\n",
        "answer-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1\n",
        "answer-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "answer-1.dist-info/RECORD": "",
    }
    return {
        "/pypi/answer/": f'<a href="/pypi/{_WHEEL}">{_WHEEL}</a>'.encode(),
        f"/pypi/{_WHEEL}": _zip(files),
    }


def _npm(host):
    manifest = {"name": "answer", "version": "1.0.0"}
    archive = _tar({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 42"})
    dist = {"tarball": f"http://{host}/npm/answer.tgz", "shasum": hashlib.sha1(archive).hexdigest()}
    listing = {
        "name": "answer",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}},
    }
    return {"/npm/answer": json.dumps(listing).encode(), "/npm/answer.tgz": archive}


def _cargo(host):
    crate = _tar(
        {
            "answer-1.0.0/Cargo.toml": '[package]\nname = "answer"\nversion = "1.0.0"\n',
            "answer-1.0.0/src/lib.rs": "pub const VALUE: u8 = 42;\n",
        }
    )
    release = {"name": "answer", "vers": "1.0.0", "deps": [], "features": {}}
    return {
        "/cargo/config.json": json.dumps({"dl": f"http://{host}/cargo", "auth-required": True}).encode(),
        "/cargo/an/sw/answer": json.dumps(release | {"cksum": hashlib.sha256(crate).hexdigest()}).encode(),
        "/cargo/answer/1.0.0/download": crate,
    }


def _go():
    module, top = "module example.com/answer\n", "example.com/answer@v1.0.0"
    release = "/go/example.com/answer/@v/v1.0.0"
    return {
        f"{release}.info": b'{"Version": "v1.0.0"}',
        f"{release}.mod": module.encode(),
        f"{release}.zip": _zip(
            {f"{top}/go.mod": module, f"{top}/a.go": "package answer\nconst Value = 42\n"}
        ),
    }


def _zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
