/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Answers the current client's questions about an indom: its instances, and their labels. */
#pragma once

#include "metrics/agent.h"

/* These follow the conventions of pmdaInstance() and pmdaLabel(). */
int agent_instances(struct agent *agent, pmInDom indom_id, int id, const char *name,
                    pmInResult **result);
void agent_label_indom(struct agent *agent, pmInDom indom_id, pmLabelSet **labels);
int agent_label_instances(struct agent *agent, pmInDom indom_id, pmLabelSet **labels);
