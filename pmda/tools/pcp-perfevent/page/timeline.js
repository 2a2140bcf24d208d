// SPDX-License-Identifier: GPL-2.0-or-later
// Values in time, as page_columns.c packs them, and their ranges in each pixel.
/* exported Timeline, largest */
"use strict";

const DIGIT_VALUES = new Uint8Array(128);

[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"].forEach((digit, value) => {
    DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

// Each three characters are the base 64 of a float's exponent and first 10 bits of fraction.
function unpack(text) {
    const bits = new Uint32Array(text.length / 3);
    const digit = (at) => DIGIT_VALUES[text.charCodeAt(at)];

    for (let i = 0; i < bits.length; i++)
        bits[i] = (digit(3 * i) << 12 | digit(3 * i + 1) << 6 | digit(3 * i + 2)) << 13;
    return new Float32Array(bits.buffer);
}

// One measure of one row: the lowest and highest sample in each column, or NaN.
class Series {
    constructor(text, samples) {
        const values = unpack(text);
        let next = 0;

        this.low = new Float32Array(samples.length);
        this.high = new Float32Array(samples.length);
        samples.forEach((count, column) => {
            this.low[column] = count > 0 ? values[next++] : NaN;
            this.high[column] = count > 1 ? values[next++] : this.low[column];
        });
    }

    // The lowest and highest sample under each pixel. A mean would hide a short incident.
    ranges({ first, last }) {
        const low = new Float32Array(first.length).fill(NaN);
        const high = new Float32Array(first.length).fill(NaN);

        for (let x = 0; x < first.length; x++) {
            for (let column = first[x]; column <= last[x]; column++) {
                if (this.low[column] < low[x] || Number.isNaN(low[x]))
                    low[x] = this.low[column];
                if (this.high[column] > high[x] || Number.isNaN(high[x]))
                    high[x] = this.high[column];
            }
        }
        return { low, high };
    }

    // For a chart that has only one value in a pixel. It is the neighbours' level, moved by as much
    // as the highest sample is above that and the lowest below. Noise cancels, and a spike stays.
    levels(columns) {
        const { low, high } = this.ranges(columns);
        const middle = (column) => (this.low[column] + this.high[column]) / 2;

        return low.map((_, x) => {
            // Not the very next columns, since a spike may straddle two.
            const before = middle(columns.first[x] - 2);
            const after = middle(columns.last[x] + 2);
            const around = (before + after) / 2 || before || after || 0;

            return Math.min(Math.max(low[x] + high[x] - around, low[x]), high[x]);
        });
    }
}

// 0 if there is none.
function largest(values) {
    let most = 0;

    for (const value of values)
        if (value > most)
            most = value;
    return most;
}

// Rows, such as CPUs, that share their columns. Column i lasts from edges[i] to edges[i + 1].
class Timeline {
    constructor({ edges, samples, measures, rows }, start) {
        Object.assign(this, { samples, measures });
        this.edges = edges.map((milliseconds) => start + milliseconds / 1000);
        this.rows = rows.map(({ values, ...names }) => ({
            ...names,
            series: new Map(Object.entries(values).map(
                ([key, text]) => [key, new Series(text, samples)])),
        }));
    }

    // The first and last column under each pixel. Where there is none, last is before first.
    columns({ start, end }, width) {
        const first = new Int32Array(width);
        const last = new Int32Array(width);
        let from = 0;
        let to = -1;

        for (let x = 0; x < width; x++) {
            const left = start + (end - start) * x / width;
            const right = start + (end - start) * (x + 1) / width;

            while (from < this.samples.length && this.edges[from + 1] <= left)
                from++;
            while (to + 1 < this.samples.length && this.edges[to + 1] < right)
                to++;
            first[x] = from;
            last[x] = to;
        }
        return { first, last };
    }
}
