"""State objects, built, written and read through dulwich. Refs, config and transport are left to git."""

import base64
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgpack
from dulwich.errors import ChecksumMismatch, FileFormatException
from dulwich.file import GitFile, SharedPerm, adjust_shared_perm
from dulwich.object_format import get_object_format
from dulwich.objects import Commit, ObjectID, ShaFile, Tree

from gitstate.errors import GrindError
from gitstate.git.repository import Repository
from gitstate.model.text import flat
from gitstate.store.codec import FORMAT_VERSION
from gitstate.store.formats import MISSING, StateCommit
from gitstate.store.keys import Keyring
from gitstate.store.signing import public_key, sign, signer

if TYPE_CHECKING:
    from dulwich.object_store import DiskObjectStore

MAX_COMMIT_BYTES = 8 * 2**20
_MAX_AUTHOR = 200
_TRAILER = b"\nGrind-Data: "


class Objects:
    """Writes signed state commits to the repository's object store, and reads and checks them."""

    def __init__(self, repository: Repository, keyring: Keyring) -> None:
        self._repository = repository
        self._keyring = keyring
        self._just_written = "", StateCommit()
        self.format = get_object_format(repository.object_format)
        self._folder = f"{repository.common_dir}/objects"
        self._shared = _shared_permissions(repository.config.get("core.sharedrepository", ""))

    def close(self) -> None:
        if "_store" in self.__dict__:
            self._store.close()

    @cached_property
    def _store(self) -> "DiskObjectStore":
        from dulwich.object_store import DiskObjectStore  # A command that only writes is spared the import.

        return DiskObjectStore(self._folder, object_format=self.format)

    @cached_property
    def _empty_tree(self) -> str:
        return self.add(Tree())

    def add(self, item: ShaFile) -> str:
        """The caller holds the store's lock, so an object's lock file can only be a dead writer's."""
        item.object_format = self.format
        id = item.get_id(self.format).decode()  # `item.id` is SHA-1 whatever the repository uses.
        folder = f"{self._folder}/{id[:2]}"
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
            adjust_shared_perm(folder, self._shared)
        with suppress(FileNotFoundError):
            os.unlink(f"{folder}/{id[2:]}.lock")
        with GitFile(f"{folder}/{id[2:]}", "wb", mask=0o444, fsync=True, shared_perm=self._shared) as file:
            file.write(item.as_legacy_object(compression_level=1))
        return id

    def tree(self, name: str) -> Tree:
        """Reads a tree. It asks git, because a partial clone may not hold it yet."""
        found = self._repository.objects.read(name)
        tree = ShaFile.from_raw_string(Tree.type_num, found.data if found else b"", object_format=self.format)
        assert isinstance(tree, Tree)
        return tree

    def commit(self, message: bytes, tree: str, parents: Sequence[str]) -> str:
        name, email = self._repository.identity
        commit = Commit()
        commit.object_format = self.format
        commit.tree = ObjectID(tree.encode())
        commit.parents = [ObjectID(parent.encode()) for parent in parents]
        commit.author = commit.committer = f"{name} <{email}>".encode()
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message
        commit.gpgsig = sign(self._keyring.seed, commit.as_raw_string())
        return self.add(commit)

    def write(
        self, subject: str, payload: dict[str, Any], parents: Sequence[str] = (), tree: str = ""
    ) -> str:
        line = flat(subject[:100])
        packed = msgpack.packb({"v": FORMAT_VERSION, **payload}, unicode_errors="replace")
        data = base64.b64encode(packed)
        if len(data) > MAX_COMMIT_BYTES - 2**16:
            raise GrindError(
                f"that is more than the {MAX_COMMIT_BYTES >> 20} MiB that one log entry can hold"
            )
        id = self.commit(line.encode() + b"\n" + _TRAILER + data + b"\n", tree or self._empty_tree, parents)
        author = "{} <{}>".format(*self._repository.identity)[:_MAX_AUTHOR]
        self._just_written = (
            id,
            StateCommit(tuple(parents), author, public_key(self._keyring.seed), msgpack.unpackb(packed)),
        )
        return id

    def read(self, id: str, *, is_vouched: bool = False) -> StateCommit:
        """Reads and checks a state commit. Never raises: a damaged commit must spoil nothing else."""
        if (written := self._just_written)[0] == id:
            self._just_written = "", StateCommit()
            return written[1]
        try:
            type_number, raw = self._store.get_raw(ObjectID(id.encode()))
            if type_number != Commit.type_num:
                return StateCommit(problem="is not a commit")
            commit = ShaFile.from_raw_string(type_number, raw, object_format=self.format)
            assert isinstance(commit, Commit)
            parents = tuple(parent.decode() for parent in commit.parents)
            author, message = commit.author.decode(errors="replace")[:_MAX_AUTHOR], commit.message or b""
        except KeyError:
            return StateCommit(problem=MISSING)
        except (
            FileFormatException,
            ChecksumMismatch,
            zlib.error,
            ValueError,
            AttributeError,
            AssertionError,
        ):
            return StateCommit(problem="cannot be parsed")
        if len(raw) > MAX_COMMIT_BYTES:
            return StateCommit(parents, problem=f"is larger than {MAX_COMMIT_BYTES >> 20} MiB")
        key = signer(commit.gpgsig or b"", None if is_vouched else commit.raw_without_sig())
        if key is None:
            return StateCommit(parents, problem="has no good signature")
        try:
            payload = msgpack.unpackb(
                base64.b64decode(message.rpartition(_TRAILER)[2].strip(), validate=True)
            )
        except (ValueError, TypeError, msgpack.UnpackException):
            payload = None
        if not isinstance(payload, dict) or type(payload.get("v")) is not int:
            return StateCommit(parents, problem="has no readable data")
        return StateCommit(parents, author, key, payload)


def _shared_permissions(setting: str) -> SharedPerm | None:
    if not setting:
        return None
    from dulwich.repo import parse_shared_repository

    return parse_shared_repository(setting.encode())
