/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/ratios.h"

#include <string.h>

#include "event/compiler.h"
#include "event/formula_events.h"

/* The state of a compiler's names. */
struct ratio_names {
    struct outputs *outputs;
    const struct output *whole;
    const_event_list events; /* of the outputs that the ratio itself names */
    struct table inputs;
};

static bool is_declared(const struct bundle *bundle, const char *name)
{
    list_each (output, &bundle->outputs)
        if (strcmp(output->name, name) == 0)
            return true;
    return false;
}

static const struct definition *ratio_called(const struct output *whole, const char *name)
{
    return definitions_find(&whole->variant->ratios, name)
               ?: definitions_find(&whole->bundle->ratios, name);
}

/* A share often has the name of the count that it is made of, and a threshold means the share. */
static const struct definition *find_ratio(struct compiler *compiler, const char *name)
{
    const struct output *whole = ((const struct ratio_names *)compiler->names.state)->whole;

    if (!whole->bundle ||
        (is_declared(whole->bundle, name) && !compiler_reference(compiler)->is_threshold))
        return NULL;
    return ratio_called(whole, name);
}

static const char *find_output(struct compiler *compiler, const struct expr *name,
                               const struct formula_input **found)
{
    struct ratio_names *state = compiler->names.state;
    struct pool *pool = &compiler->resolver->set->pool;
    const char *full_name = pool_printf(pool, "%s.%s", state->whole->name, name->name);
    const struct output *output = outputs_find(state->outputs, full_name);
    struct formula_input *input = table_get_text(&state->inputs, full_name);

    if (!output || output->refusal || output->formula || output->bundle != state->whole->bundle)
        return pool_printf(pool, "it needs %s, which is not counted here", full_name);
    if (!input) {
        input = pool_new(pool, struct formula_input);
        *input = (struct formula_input){full_name, output->operands, .is_output = true};
        /* An event that is listed twice must not be added to itself. */
        if (!output->bundle)
            input->operands.count = output->operands.at[0].event->evsels.count;
        table_put_text(pool, &state->inputs, full_name, input);
    }
    if (compiler->depth == 1 && name->op == EXPR_NAME)
        formula_input_list_events(pool, input, &state->events);
    *found = input;
    return NULL;
}

/*
 * Topdown has level 2 only on a hybrid CPU's larger cores. Beside a level 1 that is over all of
 * them, a child could exceed its parent.
 */
static bool leaves_out_a_core_type(const struct machine *machine, const struct program *program)
{
    if (!machine_is_hybrid(machine))
        return false;
    list_each (core, &machine->cores)
        list_each (input, &program->inputs)
            if ((*core)->has_had_a_cpu && !formula_input_counts_on(*input, *core))
                return true;
    return false;
}

static struct formula *formula_of(struct resolver *resolver, const struct output *whole,
                                  const struct definition *declared, const struct program *program)
{
    struct pool *pool = &resolver->set->pool;
    struct formula *formula = pool_new(pool, struct formula);

    formula->indom_key = whole->indom_key;
    formula->total_has_no_value = leaves_out_a_core_type(resolver->machine, program);
    list_add(pool, &formula->parts,
             {.definition = declared, .program = *program, .instances = whole->instances});
    if (whole->target == TARGET_SYSTEM)
        formula->total_name =
            pool_printf(pool, "ratio.%s.total.%s", whole->bundle->name, declared->name);
    return formula;
}

/* Its weak group leaves out the ratios that it names, so that a bundle can say what belongs
 * together. */
static void add_ratio(struct resolver *resolver, struct ratio_names names, const char *name,
                      const struct definition *declared)
{
    const struct output *whole = names.whole;
    struct event_set *set = resolver->set;
    const struct compiler fresh = {resolver, .names = {find_ratio, find_output, .state = &names},
                                   .target = whole->target};
    struct compiler compiler = fresh;
    struct output output = {.kind = OUTPUT_RATIO,
                            .target = whole->target,
                            .sections = whole->sections,
                            .origin = whole->origin,
                            .name = name,
                            .optional = true};
    const char *error =
        compiler_compile(&compiler, whole->bundle ? ratio_called(whole, declared->name) : declared);
    struct formula *formula;

    if (!error && !compiler.program.inputs.count)
        error = "it names none of the bundle's outputs; mend the bundle file";
    if (!error && whole->target == TARGET_CGROUP &&
        leaves_out_a_core_type(resolver->machine, &compiler.program))
        error = "some core types cannot count it, and a cgroup runs on all; use the ratio by core "
                "type, for the machine";
    if (error) {
        if (whole->bundle)
            outputs_refuse_quietly(names.outputs, output, error);
        return;
    }
    output.formula = formula = formula_of(resolver, whole, declared, &compiler.program);
    if ((error = outputs_add(names.outputs, &output))) {
        problem_add(&set->problems, SEVERITY_NOTE, whole->origin, "%s is not served: %s", name,
                    error);
        return;
    }
    if (whole->bundle && names.events.count > 1)
        list_add(&set->pool, &set->weak_groups,
                 {.origin = whole->origin, .name = name, .events = names.events});
    compiler = fresh;
    names.events = (const_event_list){0};
    if (declared->threshold.expr && !compiler_compile_threshold(&compiler, declared) &&
        compiler.program.inputs.count)
        formula->threshold = formula_of(resolver, whole, declared, &compiler.program);
}

void ratios_add(struct resolver *resolver, struct outputs *outputs, const struct output *whole)
{
    list_each (ratio, &whole->bundle->ratios.list)
        add_ratio(resolver, (struct ratio_names){.outputs = outputs, .whole = whole},
                  pool_printf(&resolver->set->pool, "%sratio.%s.%s",
                              target_rules(whole->target)->name_prefix, whole->bundle->name,
                              (*ratio)->name),
                  *ratio);
}

void ratios_add_cgroup_ipc(struct resolver *resolver, struct outputs *outputs)
{
    struct pool *pool = &resolver->set->pool;
    const struct output *of_bundle = outputs_find(outputs, "cgroup.ratio.ipc.ipc");
    const struct output *cycles = outputs_find(outputs, "cgroup.cycles");
    const struct output *instructions = outputs_find(outputs, "cgroup.instructions");
    struct output whole = {.target = TARGET_CGROUP, .name = "cgroup"};
    struct definition *ipc = pool_new(pool, struct definition);

    if (cycles && instructions) {
        whole.origin = cycles->origin;
        whole.sections = cycles->sections & instructions->sections;
    }
    *ipc = (struct definition){.name = "ipc", .about = "Instructions per cycle", .scale = 1};
    ipc->value =
        definition_parse(&resolver->set->problems, whole.origin, "ipc", "instructions / cycles");
    add_ratio(resolver, (struct ratio_names){.outputs = outputs, .whole = &whole},
              "ratio.cgroup.ipc", ipc);
    if (of_bundle) {
        struct output copy = *of_bundle;

        copy.name = "ratio.cgroup.bundle.ipc";
        copy.is_second_name = true;
        outputs_add(outputs, &copy);
    }
}
