// SPDX-License-Identifier: GPL-2.0-or-later
// Elements, figures and times, as the page writes them.
/* exported element, visible, figure, figureRange, withUnit, unitNote, change, Clock */
"use strict";

// A name must not be able to hide or reverse the text around it.
function visible(text) {
    const code = (character) => character.codePointAt(0).toString(16).toUpperCase();

    return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
        (character) => `<U+${code(character).padStart(4, "0")}>`);
}

// element("p.faint", "text", child). Strings become text nodes, never markup.
function element(selector, ...children) {
    const [tag, ...classes] = selector.split(".");
    const made = document.createElement(tag);

    made.classList.add(...classes);
    for (const child of children.flat(Infinity).filter(Boolean))
        made.append(typeof child === "string" ? visible(child) : child);
    return made;
}

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function figure(value) {
    for (const [size, prefix] of [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]])
        if (value >= size)
            return THREE_DIGITS.format(value / size) + prefix;
    return THREE_DIGITS.format(value);
}

function figureRange(low, high) {
    return figure(low) === figure(high) ? figure(low) : `${figure(low)} to ${figure(high)}`;
}

function withUnit(text, unit) {
    return /^($|[%/])/.test(unit) ? text + unit : `${text} ${unit}`;
}

function unitNote({ unit }) {
    return unit && element("span.faint", ` (${unit})`);
}

function change({ usual, value, unit }) {
    const signed = (number) => (number < 0 ? "−" : "+") + Math.abs(number).toFixed(0);

    if (usual === null || value === null)
        return "";
    if (unit === "%")
        return `${signed(value - usual)} points`;
    if (usual === 0)
        return "";
    if (value >= 3 * usual)
        return `×${figure(value / usual)}`;
    return `${signed(100 * value / usual - 100)}%`;
}

const MONTH_DAY = new Intl.DateTimeFormat("en",
    { month: "short", day: "numeric", timeZone: "UTC" });
const HOUR = 3600;
const DAY = 24 * HOUR;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
    ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR), ...[1, 2, 7, 14].map((days) => days * DAY)];

// The archive's time, whatever the browser's zone is.
class Clock {
    // Each zone is {start, name, utc_offset}. Summer time makes more than one.
    constructor(zones, interval) {
        this.zones = zones;
        this.hasSeconds = interval < 54;
    }

    zoneAt(time) {
        return this.zones.findLast((zone) => zone.start <= time) ?? this.zones[0];
    }

    // Rounded, as in the report's sentences.
    parts(time, hasSeconds = this.hasSeconds) {
        const rounded = time + (hasSeconds ? 0.5 : 30);
        const text = new Date((rounded + this.zoneAt(rounded).utc_offset) * 1000).toISOString();

        return { day: text.slice(0, 10), time: text.slice(11, hasSeconds ? 19 : 16) };
    }

    span({ start, end }) {
        const [from, to] = [this.parts(start), this.parts(end)];
        const [first, last] = [this.zoneAt(start).name, this.zoneAt(end).name];

        return [from.day, from.time, first !== last && first, "to", from.day !== to.day && to.day,
            to.time, last].filter(Boolean).join(" ");
    }

    // At most about `most` round local times.
    ticks({ start, end }, most) {
        const least = (end - start) / most;
        const step = TICK_STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
        const ticks = [];

        for (const zone of this.zones) {
            const first = Math.ceil((start + zone.utc_offset) / step) * step - zone.utc_offset;

            for (let time = first; time <= end; time += step)
                if (this.zoneAt(time) === zone)
                    ticks.push(time);
        }
        return ticks.map((time) => {
            const parts = this.parts(time, step < 60);
            const isMidnight = /^[0:]+$/.test(parts.time);

            return { time, label: isMidnight ? MONTH_DAY.format(new Date(parts.day)) : parts.time };
        });
    }
}
