/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ties the members on one CPU into the items that the packer does not split. */
#pragma once

#include "plan/bin.h"
#include "plan/weak.h"

/* Weak groups are tied in their order, and those that then do not fit are added to `split`. */
item_list items_make(struct capacity *capacity, const member_list *members,
                     const weak_members_list *weak, weak_group_list *split);
