"""Servers on loopback that run within a test, so that it can watch their requests and give them faults."""

import http.server
import runpy
import ssl
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from kit import ROOT

_S3 = runpy.run_path(str(ROOT / "benchmarks" / "s3_server.py"))


class _Listener(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, *arguments):  # clients hang up on purpose
        pass


class Site:
    """A folder over HTTP, with index pages and no ranges. ``fault(request)`` is true if it has answered instead."""

    def __init__(self, folder):
        self.requests, self.fault, self.closed = [], lambda request: False, threading.Event()
        site = self

        class Handler(http.server.SimpleHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def __init__(self, *arguments):
                super().__init__(*arguments, directory=folder)

            def log_message(self, *arguments):
                pass

            def reply(self, status, body=b"", headers=()):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)
                return True

            def handle_any(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append((self.command, self.path, self.headers))
                return site.fault(self) or site.answer(self)

            do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

        self._server = _Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        getattr(http.server.SimpleHTTPRequestHandler, f"do_{request.command}")(request)

    def secure(self, path):
        """Serve TLS from now on, with a certificate that is saved at ``path``. Returns the new URL."""
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        path.write_bytes(builder.add_extension(address, False).sign(key, SHA256()).public_bytes(Encoding.PEM))
        path.with_suffix(".key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path, path.with_suffix(".key"))
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        return self.url.replace("http", "https")

    def asked(self, method, text=""):
        return [path for command, path, _ in self.requests if command == method and text in path]

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class S3Site(Site):
    """The benchmarks' S3 server, empty at first."""

    def __init__(self, folder):
        Path(folder).mkdir()
        self._s3, self._lock = _S3["Server"](str(folder), delay=0), threading.Lock()
        super().__init__(folder)

    @property
    def keys(self):
        return self._s3.keys

    def put(self, key, data):
        with self._lock:
            self._s3.put(key, data)

    def put_folder(self, key, folder):
        for path in filter(Path.is_file, folder.rglob("*")):
            self.put(f"{key}/{path.relative_to(folder)}", path.read_bytes())

    def put_many(self, keys):
        """They all have the same content."""
        self._s3.objects |= dict.fromkeys(keys, _S3["describe"](b"data", size=4, version=1, when=0))
        self._s3.keys = sorted(self._s3.objects)

    def prepared(self, request):
        """The status, body and headers that are due."""
        headers = {name.lower(): value for name, value in request.headers.items()}
        with self._lock:
            answer = self._s3.answer(request.command, request.path, headers, request.body)
        body = answer.text.encode() or answer.source[answer.start : answer.start + answer.length]
        return answer.status, body, dict(line.split(": ") for line in answer.headers.splitlines())

    def answer(self, request):
        request.reply(*self.prepared(request))
