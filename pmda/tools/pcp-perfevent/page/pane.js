// SPDX-License-Identifier: GPL-2.0-or-later
// A chart's canvas for one period. x counts CSS pixels from the plot's left edge.
/* global element, visible */
/* exported Pane, MARGIN, TOP, FAINT */
"use strict";

// Pixels to the left of the plot, for labels; and above it, for the findings' marks.
const MARGIN = 52;
const TOP = 7;
const FAINT = "#59636e";

class Pane {
    constructor(chart, period, timeline) {
        Object.assign(this, { chart, period, timeline });
        this.canvas = element("canvas");
        this.canvas.style.height = `${chart.height}px`;
        this.canvas.setAttribute("role", "img");
        this.canvas.setAttribute("aria-label", visible(chart.title));
        this.cursor = element("div.cursor");
        this.cursor.hidden = true;
        this.element = element("div.pane", this.canvas, this.cursor);
    }

    clear() {
        const whole = Math.max(this.canvas.clientWidth, MARGIN + 1);
        const ratio = Math.ceil(devicePixelRatio);

        this.width = whole - MARGIN;
        this.canvas.width = whole * ratio;
        this.canvas.height = this.chart.height * ratio;
        this.context = this.canvas.getContext("2d");
        this.context.setTransform(ratio, 0, 0, ratio, MARGIN * ratio, 0);
        this.context.font = "11px system-ui, sans-serif";
        this.context.textBaseline = "middle";
        this.columns = this.timeline?.columns(this.period.view, this.width);
        this.ticks = this.period.clock.ticks(this.period.view, Math.max(this.width / 60, 2));
    }

    xOf(time) {
        const { start, end } = this.period.view;

        return (time - start) / (end - start) * this.width;
    }

    timeAt(x) {
        const { start, end } = this.period.view;

        return start + (end - start) * x / this.width;
    }

    // Those of the spans that are in view, each at least a pixel wide.
    place(spans) {
        return spans.map((span) => ({
            span,
            left: Math.max(Math.floor(this.xOf(span.start)), 0),
            right: Math.min(Math.ceil(this.xOf(span.end)), this.width),
        })).filter(({ left, right }) => right > left);
    }

    fill(colour, x, y, width, height) {
        this.context.fillStyle = colour;
        this.context.fillRect(x, y, width, height);
    }

    write(text, x, y, align, colour = FAINT) {
        this.context.fillStyle = colour;
        this.context.textAlign = align;
        this.context.fillText(visible(text), x, y, align === "right" ? MARGIN - 5 : undefined);
    }

    label(text, y) {
        this.write(text, -5, Math.min(y, this.chart.height - 6), "right");
    }

    hatch(left, right, bottom) {
        this.context.save();
        this.context.beginPath();
        this.context.rect(left, TOP, right - left, bottom - TOP);
        this.context.clip();
        this.fill("#eef0f2", left, TOP, right - left, bottom);
        this.context.beginPath();
        for (let x = left - bottom; x < right; x += 6) {
            this.context.moveTo(x, bottom);
            this.context.lineTo(x + bottom, 0);
        }
        this.context.strokeStyle = "#b8c0c8";
        this.context.stroke();
        this.context.restore();
    }
}
