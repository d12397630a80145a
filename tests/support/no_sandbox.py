"""Starts a program on a kernel that seems to have no Landlock. Its arguments are the command."""

import ctypes
import errno
import os
import struct
import sys

LOAD_SYSCALL, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000, 0x7FFF0000
LANDLOCK_CREATE_RULESET = 444
SET_NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

if __name__ == "__main__":
    steps = (
        (LOAD_SYSCALL, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, 1, LANDLOCK_CREATE_RULESET),
        (RETURN, 0, 0, FAIL | errno.ENOSYS),
        (RETURN, 0, 0, ALLOW),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    assert (
        prctl(SET_SECCOMP, ctypes.c_long(FILTER), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    )
    os.execvp(sys.argv[1], sys.argv[1:])
