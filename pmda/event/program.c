/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/program.h"

static double run_step(const struct step *step, const struct program_terms *terms,
                       const double *earlier)
{
    const uint32_t *arguments = step->arguments;

    switch (step->op) {
    case EXPR_NUMBER:
        return step->number;
    case EXPR_NAME:
        return terms->counts[arguments[0]];
    case EXPR_AGGR_NR:
        return terms->counters_summed[arguments[0]];
    case EXPR_DURATION:
        return terms->seconds;
    case EXPR_CPU_TIME:
        return terms->cpu_seconds;
    case EXPR_LITERAL:
        return terms->literals[arguments[0]];
    default:
        return expr_apply((enum expr_op)step->op, earlier[arguments[0]], earlier[arguments[1]],
                          earlier[arguments[2]]);
    }
}

double program_run(const struct program *program, const struct program_terms *terms,
                   double *registers)
{
    for (size_t i = 0; i <= program->result; i++)
        registers[i] = run_step(&program->steps.at[i], terms, registers);
    return isfinite(registers[program->result]) ? registers[program->result] : NAN;
}
