// SPDX-License-Identifier: GPL-2.0-or-later
// Runs Grafana's own transformations. Reads a JSON list of {transformations, frames} and prints the
// resulting frames of each, with the fields under the names that Grafana would show.
"use strict";

const { readFileSync } = require("fs");
const path = require("path");
const { lastValueFrom } = require("rxjs");

// The package's entry point loads React and needs a browser, but these parts need only a window.
globalThis.window = {};
const root = path.dirname(require.resolve("@grafana/data/package.json"));
const load = (name) => require(path.join(root, "dist/cjs", `${name}.cjs`));
const { toDataFrame } = load("dataframe/processDataFrame");
const { getFieldDisplayName } = load("field/fieldState");
const { standardTransformersRegistry } = load("transformations/standardTransformersRegistry");
const { transformDataFrame } = load("transformations/transformDataFrame");

const MODULES = ["calculateField", "convertFieldType", "filterByName", "filterByValue", "groupBy",
    "joinByField", "limit", "merge", "reduce", "renameByRegex", "sortBy"];

standardTransformersRegistry.setInit(() =>
    MODULES.flatMap((name) => Object.values(load(`transformations/transformers/${name}`)))
        .filter((exported) => exported.operator)
        .map((transformation) => ({ id: transformation.id, transformation })));

async function transform({ transformations, frames }) {
    const input = frames.map(toDataFrame);
    const result = await lastValueFrom(transformDataFrame(transformations, input));
    return result.map((frame) => ({
        fields: frame.fields.map((field) => ({
            name: field.name,
            type: field.type,
            values: field.values,
            config: { displayNameFromDS: getFieldDisplayName(field, frame, result) },
        })),
    }));
}

Promise.all(JSON.parse(readFileSync(0, "utf8")).map(transform))
    .then((results) => console.log(JSON.stringify(results)));
