// SPDX-License-Identifier: GPL-2.0-or-later
// Hovering gives figures. Dragging zooms, and so does a click on a finding's number.
/* global element, figureRange, withUnit, MARGIN */
/* exported followPointer */
"use strict";

// A finding may be a pixel wide, which is hard to hit.
function spansNear(pane, spans, x, slack) {
    return pane.place(spans).filter(({ left, right }) => x >= left - slack && x < right + slack)
        .map(({ span }) => span);
}

function figuresAt(pane, x, { row, keys }) {
    const { edges, samples, measures } = pane.timeline;
    const [first, last] = [pane.columns.first[x], pane.columns.last[x]];
    const count = samples.slice(first, last + 1).reduce((a, b) => a + b, 0);
    const isListed = ({ key }) => row.series.has(key) && [...keys, "busy", "ipc"].includes(key);
    const line = ({ key, label, unit }) => {
        const { low, high } = row.series.get(key).ranges({ first: [first], last: [last] });

        return element(keys.includes(key) ? "tr.pointed" : "tr", element("td", label),
            element("td", Number.isNaN(low[0]) ? "no value"
                : withUnit(figureRange(low[0], high[0]), unit)));
    };

    if (!count)
        return [];
    return [
        row.name && element("div", element("b", row.name)),
        element("div", pane.period.clock.span({ start: edges[first], end: edges[last + 1] })),
        count > 1 && element("div.faint", `lowest and highest of ${count} samples`),
        element("table", measures.filter(isListed).map(line)),
    ];
}

function showTooltip(pane, x, event) {
    const tooltip = document.getElementById("tooltip");
    const pointed = pane.chart.pointed?.(pane, event.offsetY);
    const content = element("div",
        pointed?.row && figuresAt(pane, x, pointed),
        spansNear(pane, pane.period.marks, x, pointed ? 1 : 8).map(
            ({ number, finding }) => element("p", `Finding ${number}: ${finding.title}`)),
        spansNear(pane, pane.period.gaps, x, 1).map(
            ({ reason }) => element("p", `Gap: ${reason}`)));
    const beside = (at, size, room) =>
        `${Math.max(at + 14 + size <= room ? at + 14 : at - 14 - size, 2)}px`;

    tooltip.replaceChildren(content);
    tooltip.hidden = !content.firstChild;
    tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.body.clientWidth);
    tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
}

// `zoom` has toSpan(period, span) and toMark(period, mark).
function followPointer(panes, zoom) {
    let pressedAt = null;

    function showCursor(period, from, to) {
        for (const { cursor, period: own } of panes) {
            cursor.hidden = own !== period;
            cursor.style.left = `${MARGIN + Math.min(from, to)}px`;
            cursor.style.width = `${Math.abs(to - from)}px`;
        }
    }

    function hide() {
        pressedAt = null;
        showCursor(null, 0, 0);
        document.getElementById("tooltip").hidden = true;
    }

    function release(pane, from, to) {
        const [mark] = spansNear(pane, pane.period.marks, to, 8);

        if (Math.abs(to - from) > 4) {
            hide();
            zoom.toSpan(pane.period, {
                start: pane.timeAt(Math.min(from, to)),
                end: pane.timeAt(Math.max(from, to) + 1),
            });
        } else if (mark && !pane.chart.pointed) {
            hide();
            zoom.toMark(pane.period, mark);
        }
    }

    for (const pane of panes) {
        const xOf = (event) =>
            Math.max(Math.min(Math.floor(event.offsetX) - MARGIN, pane.width - 1), 0);
        const move = (event) => {
            showCursor(pane.period, pressedAt ?? xOf(event), xOf(event));
            showTooltip(pane, xOf(event), event);
        };

        pane.canvas.onpointermove = move;
        pane.canvas.onpointerdown = (event) => {
            if (event.button === 0 && !pane.period.isFixed) {
                pressedAt = xOf(event);
                pane.canvas.setPointerCapture(event.pointerId);
            }
            move(event);
        };
        pane.canvas.onpointerup = (event) => {
            if (pressedAt !== null)
                release(pane, pressedAt, xOf(event));
            pressedAt = null;
        };
        pane.canvas.onpointercancel = hide;
        // A finger leaves as it lifts, before the figures can be read.
        pane.canvas.onpointerleave = (event) => {
            if (event.pointerType !== "touch")
                hide();
        };
    }
    addEventListener("scroll", hide);
}
