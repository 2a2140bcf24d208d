/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "sysfs.h"
#include "lab.h"

ssize_t text_file_show(struct device *device, struct device_attribute *attribute, char *page)
{
    return sysfs_emit(page, "%s\n", container_of(attribute, struct text_file, attribute)->text);
}

static ssize_t cpu_list_show(struct device *device, struct device_attribute *attribute, char *page)
{
    struct pmu *pmu = dev_get_drvdata(device);

    return sysfs_emit(page, "%*pbl\n", cpumask_pr_args(&unit_of(pmu)->cpus));
}

static DEVICE_ATTR(cpus, 0444, cpu_list_show, NULL);
static DEVICE_ATTR(cpumask, 0444, cpu_list_show, NULL);

const struct attribute_group cpus_file = {
    .attrs = (struct attribute *[]){&dev_attr_cpus.attr, NULL},
};
const struct attribute_group cpumask_file = {
    .attrs = (struct attribute *[]){&dev_attr_cpumask.attr, NULL},
};
