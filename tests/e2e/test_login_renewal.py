"""A real CLI renews an expired, made-up login inside the sandbox, and the new one is saved for the user.

A proxy on loopback answers in the provider's place, and forwards nothing.
"""

import json
import os
import ssl
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.clients import CLIENTS, write
from tests.support.model_server import ModelServer
from tests.support.repo import queue
from tests.support.serving import Scripted

pytestmark = pytest.mark.slow

EXPIRED_JWT, LASTING_JWT = "e30.eyJleHAiOjF9.x", "e30.eyJleHAiOjQxMDI0NDQ4MDB9.x"
RENEWED = {
    "access_token": LASTING_JWT,
    "refresh_token": "renewed",
    "expires_in": 36000,
    "scope": "user:inference",
}


class LoginService(Scripted, ThreadingHTTPServer):
    """`certificate` is the file that a client has to trust."""

    harmless = (OSError,)

    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.certificate = f"http://127.0.0.1:{self.server_port}", certificate
        certificate.write_bytes(_self_signed("platform.claude.com"))
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"] or 0))
        body = json.dumps(RENEWED).encode()
        self.send_response(200 if self.path.endswith("/oauth/token") else 404)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


def _self_signed(host):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={host}"),
        datetime.now(UTC),
    )
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem) + private


def claude_code(home, env, service):
    del env["ANTHROPIC_API_KEY"]
    env["NODE_EXTRA_CA_CERTS"] = str(service.certificate)
    login = {"accessToken": "old", "refreshToken": "old", "expiresAt": 1, "scopes": ["user:inference"]}
    return {"claudeAiOauth": login}


def codex(home, env, service):
    env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{service.url}/oauth/token"
    config = home / ".codex/config.toml"
    text = config.read_text().replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true")
    config.write_text(f'chatgpt_base_url = "{service.url}"\n{text}')
    tokens = {"id_token": LASTING_JWT, "access_token": EXPIRED_JWT, "refresh_token": "old", "account_id": "x"}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}


@pytest.mark.parametrize("mechanism", ["bubblewrap", "landlock"])
@pytest.mark.parametrize(("name", "expired_login"), [("claude-code", claude_code), ("codex", codex)])
def test_a_renewed_login_is_saved(repo, home, name, expired_login, mechanism):
    repo.commit({"TASKS.md": queue("a")})
    client = CLIENTS[name]
    steps = [client.shell_step("sh -c 'echo done > a.txt'"), {"text": "Done."}]

    with ModelServer(steps) as server, LoginService(repo.scratch / "service.pem") as service:
        proxy = {"HTTPS_PROXY": service.url, "https_proxy": service.url, "NO_PROXY": "127.0.0.1"}
        env = os.environ | client.environment(server, home) | proxy
        write(home / client.login, expired_login(home, env, service))
        repo.grind("run", "--no-review", f"--backend={name}", f"--sandbox={mechanism}", env=env)

    assert repo.landed() == ["a"]
    assert '"renewed"' in (home / client.login).read_text()
