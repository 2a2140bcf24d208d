/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A finding in sentences: the verdict, then who did it and who suffered, then what moved. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

text_list text_of_contrast(struct pool *pool, const struct contrast *contrast);
