/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's domain number, where pmdaproc.sh looks for it */
#define PERFEVENT 127
