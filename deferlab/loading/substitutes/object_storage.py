"""``ObjectStoragePath``. Paths can be joined and taken apart; a task that reads or writes one is stopped."""

import posixpath
from pathlib import PurePosixPath
from typing import NoReturn, Self

from deferlab.sdk.definitions.placeholders import stop_at

_METHODS_THAT_DO_IO = {
    *("open", "read_text", "read_bytes", "read_block", "write_text", "write_bytes", "touch", "mkdir"),
    *("exists", "is_file", "is_dir", "stat", "size", "checksum", "ukey", "sign", "samefile", "fs"),
    *("iterdir", "glob", "rglob", "walk", "unlink", "rmdir", "rename", "replace"),
    *("copy", "copy_into", "move", "move_into"),
}


class ObjectStoragePath:
    """A path such as ``s3://conn@bucket/key``, with no store behind it."""

    def __init__(
        self, path: object, *more: object, protocol: str = "", conn_id: str | None = None, **options: object
    ) -> None:
        scheme, _, rest = str(path).partition("://") if "://" in str(path) else ("", "", str(path))
        host, slash, key = rest.partition("/")
        user, _, host = host.rpartition("@") if scheme else ("", "", host)
        self.protocol = protocol or scheme
        self.conn_id = conn_id or user or None
        self.path = str(PurePosixPath(host + slash + key, *map(str, more)))
        self.bucket, _, self.key = self.path.partition("/")
        if not self.key and self.bucket and self.protocol:
            self.path += "/"
        pure = PurePosixPath(self.key if self.protocol else self.path)
        self.name = pure.name
        self.stem = pure.stem
        self.suffix = pure.suffix

    def _at(self, path: object, *more: object) -> Self:
        return type(self)(path, *more, protocol=self.protocol, conn_id=self.conn_id)

    def joinpath(self, *more: object) -> Self:
        """This path with more parts added, as ``/`` does."""
        return self._at(self.path, *more)

    __truediv__ = joinpath

    @property
    def parent(self) -> Self:
        """This path without its last part."""
        return self._at(posixpath.dirname(self.path))

    def with_name(self, name: str) -> Self:
        """This path with another last part."""
        return self.parent / name

    def with_suffix(self, suffix: str) -> Self:
        """This path with another ending, such as ".json"."""
        return self._at(PurePosixPath(self.path).with_suffix(suffix))

    def __getattr__(self, name: str) -> NoReturn:
        if name == "serialize":
            stop_at("ObjectStoragePath (XCom)")
        if name in _METHODS_THAT_DO_IO:
            stop_at(f"ObjectStoragePath.{name}")
        raise AttributeError(name)

    def __fspath__(self) -> NoReturn:
        stop_at("os.fspath(ObjectStoragePath)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectStoragePath) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        user = f"{self.conn_id}@" if self.conn_id else ""
        return f"{self.protocol}://{user}{self.path}" if self.protocol else self.path

    def __repr__(self) -> str:
        return f"ObjectStoragePath({str(self)!r})"
