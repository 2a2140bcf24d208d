/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/users.h"

#include <pwd.h>
#include <stdio.h>

#include "common/text.h"
#include "machine/sysfs.h"

const char *user_name(struct pool *pool, unsigned long uid)
{
    const char *name = text_line_after(sysfs_read(pool, "/run/systemd/users/%lu", uid), "NAME=");
    FILE *file = name ? NULL : fopen("/etc/passwd", "re");

    for (const struct passwd *user; file && !name && (user = fgetpwent(file));)
        if (user->pw_uid == uid)
            name = pool_copy(pool, user->pw_name);
    if (file)
        fclose(file);
    return name;
}
