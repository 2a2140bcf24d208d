# SPDX-License-Identifier: GPL-2.0-or-later
"""A crash is excused only if a listed library function did not survive its own failed call.

A small program under the agent's name crashes in each way, with the shim loaded.
"""

import errno

import pytest

from faults import crashes
from faults.injection import Injector, Kind
from harness.programs import run

pytestmark = pytest.mark.once

LIBRARY = """
#include <stdlib.h>
static char *kept;
void unlisted(void) { *(char *)malloc(1) = 0; }
void listed(char *text, int allocate, void (*callback)(void))
{
    if (allocate)
        kept = malloc(1);
    if (callback)
        callback();
    if (text)
        *text = *kept;
}
void listed_too(char *text) { *text = 0; }
void keep(void) { kept = malloc(1); }
void use_kept(void) { *kept = 0; }
"""
PROGRAM = """
#define _GNU_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void unlisted(void), listed(char *, int, void (*)(void)), listed_too(char *);
void keep(void), use_kept(void);
void callback(void) { assert(0); }
int main(void) { char byte, *text = NULL; %s; }
"""
CASES = {
    "its own allocation": ("listed(&byte, 1, NULL)", "listed"),
    "a listed pair": ("keep(); use_kept()", "keep"),
    "an unlisted pair": ("keep(); listed_too(NULL)", None),
    "unlisted function": ("unlisted()", None),
    "strlen after asprintf": ('asprintf(&text, "%d", 1); return strlen(text)', None),
    "our dereference": ("*(char *)malloc(1) = 0", None),
    "our assert": ("listed(NULL, 1, NULL); assert(text)", None),
    "our NULL passed on": ("listed_too(malloc(1))", None),
    "an earlier call's allocation": ("listed(NULL, 1, NULL); listed(&byte, 0, NULL)", None),
    "our callback": ("listed(NULL, 1, callback)", None),
}


@pytest.mark.parametrize("code, excused", CASES.values(), ids=CASES)
def test_whose_fault_a_crash_is(new_stack, monkeypatch, code, excused):
    monkeypatch.setattr(crashes, "KNOWN_TO_CRASH", {"listed", "listed_too"})
    monkeypatch.setattr(crashes, "KNOWN_TO_CRASH_LATER", {"keep": "use_kept"})
    stack = new_stack(None)
    library, program = stack.root / "library.so", stack.root / crashes.AGENT
    compile = ["cc", "-g", "-O0", "-fno-builtin", "-xc", "-"]
    run([*compile, "-shared", "-fPIC", "-o", library], input=LIBRARY)
    run([*compile, "-xnone", library, "-o", program], input=PROGRAM % code)
    injector = Injector(stack)
    injector.arm(Kind.ALLOCATE, 1, errno.ENOMEM)
    stack.run(*stack.wrapper, program)

    assert injector.exit_status() > 128
    for frames in injector.failed_stack, injector.crash_stack:
        assert "main at " in crashes.format_stack(frames)
    assert crashes.library_at_fault(injector.failed_stack, injector.crash_stack) == excused
