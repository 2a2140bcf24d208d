/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machines that the module can pretend to be. */
#include "lab.h"

#include <linux/module.h>

static const struct {
    const char *name;
    const struct driver *drivers[8];
} machines[] = {
    {"core", {&core_driver}},
    {"xeon", {&core_driver, &imc_driver, &imc_free_driver, &iio_driver, &upi_driver, &rapl_driver}},
    {"hybrid", {&big_core_driver, &little_core_driver, &rapl_driver}},
    {"power", {&hv_24x7_driver, &hv_gpci_driver}},
};

static char *machine = "xeon";
module_param(machine, charp, 0444);

static int lab_init(void)
{
    for (int i = 0; i < ARRAY_SIZE(machines); i++) {
        if (strcmp(machine, machines[i].name) != 0)
            continue;
        int error = units_start(machines[i].drivers);

        if (error)
            return error;
        error = tally_start();
        if (error)
            units_stop();
        return error;
    }
    return -EINVAL;
}

static void lab_exit(void)
{
    tally_stop();
    units_stop();
}

module_init(lab_init);
module_exit(lab_exit);
MODULE_DESCRIPTION("PMUs with known rates, for testing pmdaperfevent in a guest");
/* The kernel offers perf_pmu_register to GPL modules only. */
MODULE_LICENSE("GPL");
