/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands between pmlogger and pmcd. pmlogger samples by its own clock, so only holding its request
 * back can make it take turns with another client. Any failure ends the program.
 */
#pragma once

/* Takes the paths of two Unix sockets: the one to make for pmlogger, and pmcd's. */
void relay_listen(const char *path, const char *pmcd_path);
/* Passes one fetch and its result, and returns once pmlogger has sent its next request. */
void relay_one_fetch(void);
/* Lets pmlogger finish its archive. One that nobody stops is cut off before it fills the disk. */
void relay_to_end(void);
