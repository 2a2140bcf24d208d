// SPDX-License-Identifier: GPL-2.0-or-later
// Draws on canvases. A chart has a pane for each period, and one scale for them all.
/* global element, figure, withUnit, unitNote, largest, Pane, TOP, FAINT */
/* exported Axis, LineChart, StackChart, HeatMap, TOPDOWN, colourOf, legendKey */
"use strict";

const RULE = "#d8dee4";
const TOPDOWN = new Map([["retiring", "#5aa97c"], ["bad_speculation", "#b279a2"],
    ["frontend_bound", "#f2c14e"], ["backend_bound", "#4c78a8"]]);
const RAMP = [[255, 250, 214], [178, 223, 178], [65, 182, 196], [34, 110, 176], [12, 32, 92]];

function colourOf(finding) {
    if (finding.days)
        return "#1a7f64";
    if (finding.kind.includes("slower"))
        return "#cf222e";
    return finding.kind === "busier" ? "#bc6a00" : "#8250df";
}

function legendKey(background, label) {
    const swatch = element("i");

    swatch.style.background = background;
    return element("span.key", swatch, label);
}

// The next round number, whose half is round too.
function roundUp(value) {
    const power = 10 ** Math.floor(Math.log10(value || 1));

    return power * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= (value || 1));
}

// Subclasses give paint(pane), and may give scale(), and pointed(pane, y) for the tooltip.
class Chart {
    constructor(title, height, { periods, timelines }) {
        Object.assign(this, { title, height, bottom: height - 1 });
        this.panes = periods.map((period, i) => new Pane(this, period, timelines[i]));
        this.element = element("figure", element("figcaption", element("b", title)),
            element("div.panes", this.panes.map((pane) => pane.element)));
        this.caption = this.element.firstChild;
    }

    draw() {
        this.panes.forEach((pane) => pane.clear());
        this.scale?.();
        for (const pane of this.panes) {
            this.paint(pane);
            this.mark(pane);
        }
    }

    // Above the plot, where a mark cannot cover what it points to.
    mark(pane) {
        for (const { left, right } of pane.place(pane.period.gaps))
            pane.fill("#b8c0c8", left - 1, TOP - 5, right - left + 2, 3);
        for (const { span, left, right } of pane.place(pane.period.marks))
            pane.fill(colourOf(span.finding), left - 1, TOP - 5, right - left + 2, 3);
    }

    yOf(value) {
        return Math.round(this.bottom - (this.bottom - TOP) * value / this.most);
    }
}

// The times, and the findings' numbers.
class Axis extends Chart {
    constructor(source) {
        super("Time", source.periods.some((period) => period.marks.length) ? 38 : 20, source);
        this.caption.remove();
    }

    paint(pane) {
        pane.fill(RULE, 0, 18, pane.width, 1);
        for (const { time, label } of pane.ticks) {
            const x = Math.floor(pane.xOf(time));
            const half = pane.context.measureText(label).width / 2;

            pane.fill(FAINT, x, 14, 1, 5);
            if (x + half <= pane.width)
                pane.write(label, x, 7, "center");
        }
    }

    mark(pane) {
        const taken = [];

        for (const { span, left, right } of pane.place(pane.period.marks)) {
            const label = String(span.number);
            const width = pane.context.measureText(label).width + 8;
            const x = Math.min((left + right - width) / 2, pane.width - width);

            pane.fill(colourOf(span.finding), left - 1, 35, right - left + 2, 3);
            if (taken.some(({ from, to }) => x < to && x + width > from))
                continue;
            pane.fill(colourOf(span.finding), x, 21, width, 15);
            pane.write(label, x + width / 2, 29, "center", "#fff");
            taken.push({ from: x, to: x + width });
        }
    }
}

class LineChart extends Chart {
    // `rows` has the row to draw for each period, where that has it.
    constructor(source, rows, measure, height, title = measure.label) {
        super(title, height, source);
        Object.assign(this, { rows, measure });
        this.element.dataset.key = measure.key;
        this.caption.firstChild.append(unitNote(measure));
    }

    scale() {
        this.panes.forEach((pane, i) => {
            pane.row = this.rows[i];
            pane.ranges = pane.row?.series.get(this.measure.key)?.ranges(pane.columns);
        });
        this.most = roundUp(largest(this.panes.map((pane) => largest(pane.ranges?.high ?? []))));
    }

    paint(pane) {
        for (const { left, right } of pane.place(pane.period.gaps))
            pane.hatch(left, right, this.bottom);
        for (const { span, left, right } of pane.place(pane.period.marks))
            pane.fill(`${colourOf(span.finding)}24`, left, TOP, right - left, this.bottom - TOP);
        for (const { time } of pane.ticks)
            pane.fill("#0000000d", Math.floor(pane.xOf(time)), TOP, 1, this.bottom - TOP);
        for (const value of this.height > 60 ? [0, this.most / 2, this.most] : [0, this.most]) {
            const y = this.yOf(value);

            pane.fill(value ? "#00000014" : "#b8c0c8", 0, y, pane.width, 1);
            pane.label(figure(value), y);
        }
        if (pane.ranges)
            this.paintLine(pane);
        else
            pane.write("no values", pane.width / 2, this.height / 2, "center");
    }

    // In steps, since a value covers its whole interval. Nothing joins across an absent value.
    paintLine(pane) {
        const { low, high } = pane.ranges;
        const upright = (colour, x, from, to) =>
            pane.fill(colour, x, this.yOf(to) - 0.5, 1, this.yOf(from) - this.yOf(to) + 1.5);

        for (let x = 0; x < pane.width; x++) {
            if (Number.isNaN(low[x]))
                continue;
            upright("#9dbde0", x, low[x], high[x]);
            for (const edge of [low, high]) {
                const before = x && !Number.isNaN(edge[x - 1]) ? edge[x - 1] : edge[x];

                upright("#1f5fa8", x, Math.min(before, edge[x]), Math.max(before, edge[x]));
            }
        }
    }

    pointed(pane) {
        return { row: pane.row, keys: [this.measure.key] };
    }
}

// Shares in percent, the first at the bottom.
class StackChart extends Chart {
    constructor(source, measures) {
        super("topdown", 130, source);
        this.keys = measures.map(({ key }) => key);
        this.most = 100;
        this.element.dataset.key = "topdown";
        for (const { key, label } of measures)
            this.caption.append(legendKey(TOPDOWN.get(key), label));
    }

    paint(pane) {
        const series = pane.timeline?.rows[0]?.series ?? new Map();
        const keys = this.keys.filter((key) => series.has(key));
        const parts = keys.map((key) => series.get(key).levels(pane.columns));

        pane.hatch(0, pane.width, this.bottom);
        for (const value of [0, 50, 100])
            pane.label(`${value}%`, this.yOf(value));
        for (let x = 0; x < pane.width; x++) {
            const shares = parts.map((part) => part[x] || 0);
            const sum = shares.reduce((a, b) => a + b, 0);
            // Levels that stand for several samples need not add up.
            const isWhole = parts.filter((part) => part[x] >= 0).length === TOPDOWN.size;
            const factor = sum > 100 || (isWhole && sum > 0) ? 100 / sum : 1;
            let below = 0;

            shares.forEach((share, i) => {
                const top = this.yOf(below + share * factor);

                pane.fill(TOPDOWN.get(keys[i]), x, top, 1, this.yOf(below) - top);
                below += share * factor;
            });
        }
    }

    pointed(pane) {
        return { row: pane.timeline?.rows[0], keys: this.keys };
    }
}

const PALETTE = Array.from({ length: 256 }, (_, level) => {
    const place = level / 256 * (RAMP.length - 1);
    const [from, to] = RAMP.slice(Math.floor(place));

    return [...from.map((part, i) => part + (to[i] - part) * (place % 1)), 255];
});

class HeatMap extends Chart {
    constructor(source, measure) {
        const count = largest(source.timelines.map((timeline) => timeline?.rows.length));
        // No row is left out or blended, however many there are.
        const rowHeight = Math.max(Math.min(Math.floor(400 / count), 16), 1);

        super(measure.label, TOP + count * rowHeight + 1, source);
        Object.assign(this, { measure, rowHeight });
        this.element.dataset.key = measure.key;
        this.ramp = element("i.ramp");
        this.ramp.style.background = `linear-gradient(90deg, ${RAMP.map((c) => `rgb(${c})`)})`;
        this.legend = element("span.key");
        this.caption.append(this.legend);
    }

    scale() {
        for (const pane of this.panes)
            pane.levels = (pane.timeline?.rows ?? []).map(
                (row) => row.series.get(this.measure.key)?.levels(pane.columns));
        this.most = roundUp(largest(this.panes.flatMap(
            (pane) => pane.levels.map((levels) => largest(levels ?? [])))));
        this.legend.replaceChildren("0", this.ramp, withUnit(figure(this.most), this.measure.unit));
    }

    paint(pane) {
        const count = pane.levels.length;
        const labelEvery = 2 ** Math.ceil(Math.log2(Math.max(14 / this.rowHeight, 1)));

        if (!count) {
            pane.write("no values", pane.width / 2, (TOP + this.height) / 2, "center");
            return;
        }
        pane.hatch(0, pane.width, TOP + count * this.rowHeight);
        pane.context.imageSmoothingEnabled = false;
        pane.context.drawImage(this.cells(pane), 0, TOP, pane.width, count * this.rowHeight);
        for (let i = 0; i < count; i += labelEvery)
            pane.label(pane.timeline.rows[i].name, TOP + (i + 0.5) * this.rowHeight);
    }

    // A pixel for each row and x, which is clear where there is no value.
    cells(pane) {
        const image = new ImageData(pane.width, pane.levels.length);
        const canvas = element("canvas");

        pane.levels.forEach((levels, y) => {
            for (let x = 0; levels && x < pane.width; x++) {
                const colour = PALETTE[Math.round(levels[x] / this.most * 255)];

                if (colour)
                    image.data.set(colour, 4 * (y * pane.width + x));
            }
        });
        canvas.width = image.width;
        canvas.height = image.height;
        canvas.getContext("2d").putImageData(image, 0, 0);
        return canvas;
    }

    pointed(pane, y) {
        const row = pane.timeline?.rows[Math.floor((y - TOP) / this.rowHeight)];

        return { row, keys: [this.measure.key] };
    }
}
