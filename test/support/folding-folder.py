"""A stand-in for macOS's file system: a FUSE mount that keeps a name as it was given, and finds it in any case or
Unicode form. Like git for macOS, a git that is not told `core.precomposeUnicode=false` is shown composed names.

Usage: /usr/bin/python3 folding-folder.py <folder that holds the files> <mount point>
"""
import os
import sys
from pathlib import Path
from unicodedata import normalize

import fusepy

STORE, MOUNT_POINT = sys.argv[1:]
STAT_FIELDS = ["st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size"]


def stored(path):
    """Where a path of the mount is in the store."""
    if path == "/":
        return STORE
    parent, name = stored(os.path.dirname(path)), os.path.basename(path)
    exact = os.path.join(parent, name)
    if os.path.lexists(exact) or not os.path.isdir(parent):
        return exact
    by_key = {normalize("NFD", entry).casefold(): entry for entry in os.listdir(parent)}
    return os.path.join(parent, by_key.get(normalize("NFD", name).casefold(), name))


def reader_composes_names():
    words = Path(f"/proc/{fusepy.fuse_get_context()[2]}/cmdline").read_bytes().lower().split(b"\0")
    return words[0].endswith(b"git") and b"core.precomposeunicode=false" not in words


class FoldingFolder(fusepy.Operations):
    use_ns = True

    def getattr(self, path, handle=None):
        found = os.fstat(handle) if handle else os.lstat(stored(path))
        times = {f"st_{kind}time": getattr(found, f"st_{kind}time_ns") for kind in "amc"}
        return {**{field: getattr(found, field) for field in STAT_FIELDS}, **times}

    def readdir(self, path, handle):
        form = "NFC" if reader_composes_names() else None
        for name in os.listdir(stored(path)):
            yield normalize(form, name) if form else name, self.getattr(os.path.join(path, name)), 0

    def rename(self, old, new):
        # The new name takes the given spelling, also where it replaces another spelling of itself.
        os.rename(stored(old), stored(new))
        os.rename(stored(new), os.path.join(stored(os.path.dirname(new)), os.path.basename(new)))

    def create(self, path, mode, info=None):
        return os.open(stored(path), os.O_CREAT | os.O_RDWR, mode)

    def link(self, new, old):
        os.link(stored(old), stored(new))

    def symlink(self, path, target):
        os.symlink(target, stored(path))

    def truncate(self, path, length, handle=None):
        os.truncate(stored(path), length)

    def read(self, path, length, offset, handle):
        return os.pread(handle, length, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)

    def utimens(self, path, times=None):
        os.utime(stored(path))


for call in ["chmod", "chown", "mkdir", "rmdir", "unlink", "readlink", "open"]:
    setattr(FoldingFolder, call, lambda self, path, *rest, call=call: getattr(os, call)(stored(path), *rest))

os.umask(0)
NO_CACHE = {"attr_timeout": 0, "entry_timeout": 0, "negative_timeout": 0}
fusepy.FUSE(FoldingFolder(), MOUNT_POINT, foreground=True, nothreads=True, use_ino=True, hard_remove=True, **NO_CACHE)
