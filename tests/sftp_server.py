"""An SFTP server on loopback, over a folder."""

import contextlib
import os
import socket
import threading

import paramiko


class _Anyone(paramiko.ServerInterface):
    def check_auth_password(self, username, password):
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, channel):
        return paramiko.OPEN_SUCCEEDED


def _sftp_call(function):
    def call(self, path, *arguments):
        try:
            return function(self, self.folder + path, *arguments) or paramiko.SFTP_OK
        except OSError as error:
            return paramiko.SFTPServer.convert_errno(error.errno)

    return call


class _Files(paramiko.SFTPServerInterface):
    def __init__(self, server, folder):
        self.folder = folder

    @_sftp_call
    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle(flags)
        handle.readfile = handle.writefile = file = os.fdopen(os.open(path, flags), "r+b" if flags & 3 else "rb")
        handle.stat = lambda: paramiko.SFTPAttributes.from_stat(os.fstat(file.fileno()))
        return handle

    def list_folder(self, path):
        with os.scandir(self.folder + path) as found:
            return [paramiko.SFTPAttributes.from_stat(one.stat(follow_symlinks=False), one.name) for one in found]

    stat = lstat = _sftp_call(lambda self, path: paramiko.SFTPAttributes.from_stat(os.stat(path)))
    remove = _sftp_call(lambda self, path: os.unlink(path))
    rmdir = _sftp_call(lambda self, path: os.rmdir(path))
    mkdir = _sftp_call(lambda self, path, attributes: os.mkdir(path))
    posix_rename = _sftp_call(lambda self, path, target: os.replace(path, self.folder + target))


class SftpSite:
    def __init__(self, folder):
        self._folder, self._key, self._connections = str(folder), paramiko.ECDSAKey.generate(), []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"sftp://me:word@127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._connections.append(connection := paramiko.Transport(self._listener.accept()[0]))
                connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.add_server_key(self._key)
                connection.set_subsystem_handler("sftp", paramiko.SFTPServer, _Files, self._folder)
                connection.start_server(threading.Event(), _Anyone())

    def hang_up(self):
        while self._connections:
            self._connections.pop().close()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()
