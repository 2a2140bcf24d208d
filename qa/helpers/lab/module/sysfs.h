/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PMU's sysfs directory, written as a table. */
#ifndef LAB_SYSFS_H
#define LAB_SYSFS_H

#include <linux/device.h>

struct text_file {
    struct device_attribute attribute;
    const char *text;
};

ssize_t text_file_show(struct device *device, struct device_attribute *attribute, char *page);

#define TEXT(file, content)                                                                        \
    (&((struct text_file){{{.name = (file), .mode = 0444}, .show = text_file_show}, (content)})    \
          .attribute.attr)

#define SCALED(alias, terms, scale, unit)                                                          \
    TEXT(alias, terms), TEXT(alias ".scale", scale), TEXT(alias ".unit", unit)

/* A directory named NULL is the PMU's own. */
#define DIRECTORY(directory, ...)                                                                  \
    (&(const struct attribute_group){.name = (directory),                                          \
                                     .attrs = (struct attribute *[]){__VA_ARGS__, NULL}})

extern const struct attribute_group cpus_file, cpumask_file;

#endif
