/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/cgroup_preset.h"

#include "common/text.h"

#define FOUR(text) text text text text
/* The id's length tells a container from its monitor, such as libpod-conmon-ID.scope. */
#define CONTAINER_ID FOUR(FOUR(FOUR("[0-9a-f]")))
/* Slurm 26.05 names a job's cgroup by its SLUID. */
#define SLUID "s[0-9A-Z]" FOUR("[0-9A-Z][0-9A-Z][0-9A-Z]")

/* Most match at any depth, since a manager may run in a slice or a container of the site's own. */
static const struct {
    const char *name, *patterns;
} presets[] = {
    {"services", "**/*.service"},
    {"users", "/user.slice/user-[0-9]*.slice"},
    {"containers",
     /* with the systemd cgroup driver */
     "**/docker-" CONTAINER_ID ".scope **/libpod-" CONTAINER_ID ".scope "
     "**/cri-containerd-" CONTAINER_ID ".scope **/crio-" CONTAINER_ID ".scope "
     "**/nerdctl-" CONTAINER_ID ".scope "
     /* with the cgroupfs driver */
     "**/" CONTAINER_ID " **/libpod-" CONTAINER_ID " **/crio-" CONTAINER_ID " "
     /* LXC; and the VMs and containers that libvirt and nspawn register with systemd-machined */
     "/lxc.payload.* /machine.slice/**/machine-*.scope"},
    {"pods", "**/*kubepods*-pod[0-9a-f]*.slice **/kubepods/**/pod[0-9a-f]*"},
    {"jobs", "**/*slurmstepd.scope/job_[0-9]* **/*slurmstepd.scope/" SLUID},
};

const char *cgroup_preset_patterns(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        if (text_alike(presets[i].name, name))
            return presets[i].patterns;
    return NULL;
}
