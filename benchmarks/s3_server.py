"""A small S3 server over a folder, on loopback:  python s3_server.py FOLDER PORT [DELAY]

It shares the machine's cores with the contenders, so it does as little as it can: it checks no signature, and sends
files straight from the page cache. Each sub-folder is a bucket, and each answer waits DELAY seconds. It lists the
folder once, as it starts. ``GET /?counts`` gives the requests since that was last asked.
"""

import asyncio
import bisect
import json
import os
import socket
import sys
import time
from collections import Counter
from contextlib import suppress
from email.utils import formatdate
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

PAGE = 1000
LAST = "\U0010ffff"


class Stored(NamedTuple):
    """``source`` is the path of a file, or the bytes that a client wrote."""

    source: str | bytes
    size: int
    etag: str
    headers: str
    listed: str


class Answer(NamedTuple):
    """The body is ``text``, or else ``length`` bytes of ``source``."""

    status: int
    text: str = ""
    headers: str = ""
    source: str | bytes = b""
    start: int = 0
    length: int = 0


def describe(source, *, size, version, when):
    etag, stamp = f'"{version:x}"', time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(when))
    return Stored(
        source=source,
        size=size,
        etag=etag,
        headers=f"ETag: {etag}\r\nLast-Modified: {formatdate(when, usegmt=True)}\r\n",
        listed=f"<LastModified>{stamp}</LastModified><ETag>{etag}</ETag><Size>{size}</Size>",
    )


def describe_file(path):
    info = os.stat(path)
    return describe(path, size=info.st_size, version=info.st_mtime_ns, when=int(info.st_mtime))


def refusal(status, code):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>")


class Server:
    """Objects that clients write are kept in memory, so the folder that is served never changes."""

    def __init__(self, folder, delay):
        self.delay, self.numbers, self.counts = delay, count(), Counter()
        paths = [f"{root}/{name}" for root, _, names in os.walk(folder, followlinks=True) for name in names]
        self.objects = {path[len(folder) + 1 :]: describe_file(path) for path in paths}
        self.keys, self.parts = sorted(self.objects), {}

    def answer(self, method, target, headers, body):
        path, _, query = target.partition("?")
        key, query = unquote(path[1:]), dict(parse_qsl(query, keep_blank_values=True)) if query else {}
        bucket, _, name = key.partition("/")
        if "counts" in query:
            counts, self.counts = self.counts, Counter()
            return Answer(200, json.dumps(counts))
        self.counts["LIST" if method == "GET" and not name else method] += 1
        if "uploads" in query or "uploadId" in query:
            return self.multipart(method, key, query, body)
        if "delete" in query:
            names = [element.text for element in ElementTree.fromstring(body).findall(".//{*}Key")]
            for one in names:
                self.delete(f"{bucket}/{one}")
            deleted = "".join(f"<Deleted><Key>{escape(one)}</Key></Deleted>" for one in names)
            return Answer(200, f"<DeleteResult>{deleted}</DeleteResult>")
        if not name:
            return self.list(bucket, query) if method == "GET" else Answer(200)
        if method == "PUT":
            if "if-none-match" in headers and key in self.objects:
                return refusal(412, "PreconditionFailed")
            return Answer(200, headers=self.put(key, body).headers)
        if method == "DELETE":
            self.delete(key)
            return Answer(204)
        return self.get(key, headers.get("range"))

    def get(self, key, span):
        if (stored := self.objects.get(key)) is None:
            return refusal(404, "NoSuchKey")
        if not span:
            return Answer(200, headers=stored.headers, source=stored.source, length=stored.size)
        first, last = span.removeprefix("bytes=").split("-")
        start = int(first) if first else max(stored.size - int(last), 0)
        stop = min(int(last) + 1, stored.size) if first and last else stored.size
        if start >= stop:
            return refusal(416, "InvalidRange")
        headers = f"{stored.headers}Content-Range: bytes {start}-{stop - 1}/{stored.size}\r\n"
        return Answer(206, headers=headers, source=stored.source, start=start, length=stop - start)

    def put(self, key, data):
        self.delete(key)
        self.objects[key] = describe(data, size=len(data), version=time.time_ns(), when=int(time.time()))
        bisect.insort(self.keys, key)
        return self.objects[key]

    def delete(self, key):
        if self.objects.pop(key, None):
            del self.keys[bisect.bisect_left(self.keys, key)]

    def multipart(self, method, key, query, body):
        if "uploads" in query:
            self.parts[upload := str(next(self.numbers))] = {}
            return Answer(
                200, f"<InitiateMultipartUploadResult><UploadId>{upload}</UploadId></InitiateMultipartUploadResult>"
            )
        if method == "PUT":
            self.parts[query["uploadId"]][int(query["partNumber"])] = body
            return Answer(200, headers=f'ETag: "{query["partNumber"]}"\r\n')
        parts = self.parts.pop(query["uploadId"])
        if method == "DELETE":
            return Answer(204)
        etag = self.put(key, b"".join(parts[number] for number in sorted(parts))).etag
        return Answer(200, f"<CompleteMultipartUploadResult><ETag>{etag}</ETag></CompleteMultipartUploadResult>")

    def list(self, bucket, query):
        prefix, most = f"{bucket}/{query.get('prefix', '')}", min(int(query.get("max-keys", PAGE)), PAGE)
        after = unquote(query.get("continuation-token", "")) or f"{bucket}/{query.get('start-after', '')}"
        place = max(bisect.bisect_left(self.keys, prefix), bisect.bisect_right(self.keys, after))
        objects, folders, skip = [], [], len(bucket) + 1

        def is_more():
            return place < len(self.keys) and self.keys[place].startswith(prefix)

        while is_more() and len(objects) + len(folders) < most:
            after = self.keys[place]
            if query.get("delimiter") and (end := after.find("/", len(prefix))) >= 0:
                folders.append(f"<CommonPrefixes><Prefix>{escape(after[skip : end + 1])}</Prefix></CommonPrefixes>")
                after = after[: end + 1] + LAST
                place = bisect.bisect_right(self.keys, after)
            else:
                objects.append(f"<Contents><Key>{escape(after[skip:])}</Key>{self.objects[after].listed}</Contents>")
                place += 1
        more = f"<NextContinuationToken>{quote(after)}</NextContinuationToken>" if is_more() else ""
        head = f"<KeyCount>{len(objects) + len(folders)}</KeyCount><IsTruncated>{json.dumps(is_more())}</IsTruncated>"
        return Answer(200, f"<ListBucketResult>{head}{more}{''.join(objects + folders)}</ListBucketResult>")


class Connection:
    """One request at a time on a bare socket. Streams and tasks would cost more than the rest of the server."""

    def __init__(self, server, loop, peer):
        self.server, self.loop, self.peer = server, loop, peer
        self.head, self.body, self.missing = b"", None, None
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        loop.add_reader(peer.fileno(), self.receive)

    def receive(self):
        try:
            if self.missing:
                received = self.peer.recv_into(self.missing)
                self.missing = self.missing[received:]
            else:
                received = self.peer.recv(1 << 16)
                self.head += received
        except OSError:
            received = 0
        if not received:
            self.loop.remove_reader(self.peer.fileno())
            self.loop.remove_writer(self.peer.fileno())
            self.peer.close()
            return
        if self.body is None and b"\r\n\r\n" in self.head:
            self.begin()
        if self.body is not None and not self.missing:
            self.loop.call_later(self.server.delay, self.respond, self.body)
            self.head, self.body = b"", None

    def begin(self):
        head, _, rest = self.head.partition(b"\r\n\r\n")
        first, *lines = head.decode().split("\r\n")
        self.method, self.target, _ = first.split(" ")
        self.headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        self.body = bytearray(int(self.headers.get("content-length", 0)))
        self.body[: len(rest)] = rest
        self.missing = memoryview(self.body)[len(rest) :]
        if "expect" in self.headers:
            self.peer.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    def respond(self, body):
        answer = self.server.answer(self.method, self.target, self.headers, body)
        text, is_head = answer.text.encode(), self.method == "HEAD"
        head = f"HTTP/1.1 {answer.status} -\r\nContent-Length: {answer.length or len(text)}\r\n{answer.headers}\r\n"
        sending = self.send(
            head.encode() + (b"" if is_head else text), answer._replace(length=0) if is_head else answer
        )

        def resume():
            if not next(sending, False):
                self.loop.remove_writer(self.peer.fileno())

        if next(sending, False):
            self.loop.add_writer(self.peer.fileno(), resume)

    def send(self, text, answer):
        """Yields True each time that the socket is full."""
        start, stop = answer.start, answer.start + answer.length
        file = os.open(answer.source, os.O_RDONLY) if answer.length and isinstance(answer.source, str) else None
        try:
            while text or start < stop:
                try:
                    if text:
                        text = text[self.peer.send(text, socket.MSG_MORE if answer.length else 0) :]
                    elif file is None:
                        start += self.peer.send(memoryview(answer.source)[start:stop])
                    else:
                        start += os.sendfile(self.peer.fileno(), file, start, stop - start)
                except BlockingIOError:
                    yield True
        except OSError:  # the client has gone
            pass
        finally:
            if file is not None:
                os.close(file)


async def serve(folder, port, delay):
    loop = asyncio.get_running_loop()
    server = Server(os.path.abspath(folder), delay)
    with socket.create_server(("127.0.0.1", port), backlog=4096) as listener:
        listener.setblocking(False)
        while True:
            Connection(server, loop, (await loop.sock_accept(listener))[0])


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else 0))
