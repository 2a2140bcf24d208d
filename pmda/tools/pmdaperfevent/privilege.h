/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* If running as root: becomes the user, and keeps only the capability that opening events needs. */
void privilege_drop(const char *user);
