/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds steps, inputs and errors to the program that is being compiled. */
#pragma once

#include "event/compiler.h"

enum {
    NO_STEP = -1
};

/*
 * What a part of a formula compiles to: a constant or a step. #num_cores and its like have both, a
 * number for the machine and a step for each instance.
 */
struct result {
    int step;
    bool is_constant;
    double number;
};

static inline struct result result_constant(double number)
{
    return (struct result){NO_STEP, true, number};
}

static inline struct result result_of_step(int step)
{
    return (struct result){step, false, 0};
}

static inline struct pool *compiler_pool(const struct compiler *compiler)
{
    return &compiler->resolver->set->pool;
}

/* The compiler keeps its first error. These return NAN, so that the caller can go on. */
struct result emit_error(struct compiler *compiler, const char *error);
struct result emit_size_error(struct compiler *compiler);

/* These return the step's index. The second adds one only for a constant. */
int emit_step(struct compiler *compiler, struct step step);
uint32_t emit_result(struct compiler *compiler, struct result result);
/* Returns its index among the program's inputs, to which it is added once. */
uint32_t emit_input(struct compiler *compiler, const struct formula_input *input);
/* The step that reads the input's count. */
struct result emit_count(struct compiler *compiler, const struct formula_input *input);
/* A copy of another program's steps. */
struct result emit_program(struct compiler *compiler, const struct program *program);

/* See steps.h for these. */
bool result_depends_on_interval(const struct compiler *compiler, struct result result);
bool result_mixes_degrees(const struct compiler *compiler, struct result result);
/* The tables are written for `perf stat -I 1000`: many leave out the division by the time. */
struct result emit_per_second(struct compiler *compiler, struct result result);
