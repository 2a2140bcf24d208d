/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/perflock.h"

#include <errno.h>
#include <fcntl.h>

int perflock_set(int fd, enum perflock_byte byte, bool set)
{
    struct flock lock = {.l_type = set ? F_RDLCK : F_UNLCK, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_OFD_SETLK, &lock) < 0 ? -errno : 0;
}

bool perflock_is_set(int fd, enum perflock_byte byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
