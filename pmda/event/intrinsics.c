/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/intrinsics.h"

#include "machine/literals.h"

static struct pmu *core_of(const struct compiler *compiler)
{
    return compiler->core ?: compiler->resolver->machine->cores.at[0];
}

struct result intrinsic_literal(struct compiler *compiler, enum literal literal)
{
    struct resolver *resolver = compiler->resolver;
    struct result result = result_constant(1);
    const char *error;

    compiler->asks_for_smt |= literal == LITERAL_SMT_ON;
    if (literal == LITERAL_SMT_ON && compiler->assumes_smt)
        return result;
    if ((error = literal_read(resolver->machine, core_of(compiler), &resolver->counted_cpus,
                              literal, &result.number)))
        return emit_error(compiler, error);
    if (literal_is_a_count(literal))
        result.step = emit_step(compiler, (struct step){EXPR_LITERAL, {literal}, 0});
    return result;
}

/* A row's CPU time is measured. Any other instance covers its CPUs for the whole interval. */
struct result intrinsic_cpu_time(struct compiler *compiler)
{
    struct step product = {.op = EXPR_MULTIPLY};

    if (compiler->target != TARGET_SYSTEM)
        return result_of_step(emit_step(compiler, (struct step){.op = EXPR_CPU_TIME}));
    product.arguments[0] = steps_add(&compiler->steps, (struct step){.op = EXPR_DURATION});
    product.arguments[1] = emit_result(compiler, intrinsic_literal(compiler, LITERAL_CPUS_ONLINE));
    return result_of_step(emit_step(compiler, product));
}

struct result intrinsic_source_count(struct compiler *compiler, const struct expr *expr)
{
    const struct formula_input *input;
    const char *error = compiler->names.input(compiler, expr, &input);
    struct table pmus = {0};
    double counts[LITERAL_COUNTS];

    if (error)
        return emit_error(compiler, error);
    literals_count(&compiler->resolver->machine->topology,
                   &compiler->resolver->machine->topology.online, counts);
    list_each (operand, &input->operands) {
        const struct pmu *pmu = operand->evsel->pmu;

        if (!pmu->has_cpumask)
            continue;
        table_add(&compiler->scratch, &pmus, &pmu->id, sizeof(pmu->id));
        if (!pmu_has(pmu, PMU_ANY_CPU) && (double)pmu->instances.count < counts[LITERAL_PACKAGES])
            compiler->needs_whole_machine = true;
    }
    return result_constant((double)(pmus.count ?: 1));
}

struct result intrinsic_cpuid_test(struct compiler *compiler, const char *pattern)
{
    int matches = event_tables_id_matches(compiler->resolver->machine, core_of(compiler), pattern);

    if (matches < 0)
        return emit_error(compiler,
                          "strcmp_cpuid_str() needs this CPU's event tables; `make tables` "
                          "takes them from Linux's source");
    return result_constant(matches);
}
