// SPDX-License-Identifier: GPL-2.0-or-later
// Lays the report out: the findings, the timelines, and what was not measured.
/* global element, visible, figure, unitNote, change, Clock, Timeline, followPointer */
/* global Axis, LineChart, StackChart, HeatMap, TOPDOWN, colourOf, legendKey */
"use strict";

// Each costs a few canvases.
const CLOSE_UPS_MAX = 30;
const MAIN_MEASURES = ["busy", "instructions", "ipc", "ghz", "memory", "power"];

const data = JSON.parse(document.getElementById("data").textContent);
const report = data.report;
const findings = [...report.findings, ...report.recurring];
const isComparison = data.periods.length > 1;
// The baseline, if there is one, comes first.
const periods = data.periods.map((period) => ({
    ...period,
    clock: new Clock(period.zones, period.interval),
    view: period,
    marks: [],
    timelines: new Map(Object.entries(period.timelines).map(
        ([id, timeline]) => [id, new Timeline(timeline, period.start)])),
}));
const subject = periods.at(-1);
const charts = [];
const shown = element("output");
const zoomOut = button("Zoom out", () => {
    for (const period of periods)
        period.view = period;
    draw();
});

function button(label, onclick) {
    return Object.assign(element("button", label), { onclick });
}

function section(id, title, ...content) {
    return Object.assign(element("section", element("h2", title), content), { id });
}

function draw() {
    shown.textContent = visible(periods.map(({ clock, view }) => clock.span(view)).join(" | "));
    zoomOut.disabled = periods.every(
        ({ view, start, end }) => view.start <= start && view.end >= end);
    charts.forEach((chart) => chart.draw());
}

// With as much again on each side, to show what is usual.
function around({ start, end }, period) {
    const margin = Math.max(end - start, 10 * period.interval);

    return {
        start: Math.max(start - margin, period.start),
        end: Math.min(end + margin, period.end),
    };
}

const zoom = {
    toSpan(period, { start, end }) {
        const lacking = Math.max(4 * period.interval - (end - start), 0);

        period.view = {
            start: Math.max(start - lacking / 2, period.start),
            end: Math.min(end + lacking / 2, period.end),
        };
        draw();
    },

    toMark(period, mark) {
        this.toSpan(period, around(mark, period));
    },
};

// Of something that moved, grew or suffered. Nothing if the page has no such series.
function chartOfChange(period, { type, instance, name, key }) {
    const id = { cgroup: "cgroups", process: "processes" }[type] ?? "machine";
    const timeline = period.timelines.get(id);
    const row = timeline?.rows.find((each) => each.instance === (instance ?? ""));
    const measure = timeline?.measures.find((each) => each.key === key);

    return row?.series.has(key) && new LineChart({ periods: [period], timelines: [timeline] },
        [row], measure, 48, name ? `${name}: ${measure.label}` : measure.label);
}

// A few of the things that changed, around the time of the finding.
function closeUp(finding) {
    const marks = subject.marks.filter((mark) => mark.finding === finding);
    const period = { ...subject, view: around(finding, subject), marks, isFixed: true };
    const telling = finding.moved.filter(({ key }) => ["busy", "ipc", "ghz"].includes(key));
    const lines = [
        ...telling.length ? telling.slice(-2) : finding.moved.slice(0, 1),
        finding.grew[0] ?? finding.shrank[0],
        finding.suffered[0],
    ].map((each) => each && chartOfChange(period, each)).filter(Boolean);

    return lines.length > 0 && element("div.close-up",
        shownChart(new Axis({ periods: [{ ...period, marks: [] }], timelines: [] })),
        lines.map(shownChart));
}

function figuresTable(finding) {
    const headings = isComparison ? ["baseline", "compared"] : ["usual", "then"];
    const cell = (value) => element("td", value === null ? "no value" : figure(value));
    const line = (each) => element("tr",
        element("td", each.name && [element("bdi", each.name), ": "], each.label, unitNote(each)),
        cell(each.usual), cell(each.value), element("td", change(each)));
    const part = (title, lines) => lines.length > 0 && [
        element("tr", [title, ...headings, "change"].map((text) => element("th", text))),
        lines.map(line),
    ];

    return element("table", part("What moved", finding.moved), part("What grew", finding.grew),
        part("What shrank", finding.shrank), part("What suffered", finding.suffered));
}

function findingCard(finding) {
    const number = findings.indexOf(finding) + 1;
    const table = figuresTable(finding);
    const zoomIn = button("Zoom", () => {
        zoom.toMark(subject, finding);
        document.getElementById("timelines").scrollIntoView();
    });
    const card = element("article.finding",
        element("header", element("span.number", String(number)), element("h3", finding.title),
            !isComparison && zoomIn),
        element("div.body",
            element("div", finding.text.map((sentence) => element("p", sentence)),
                !isComparison && table.firstChild &&
                    element("details", element("summary", "Figures"), table)),
            isComparison ? table : number <= CLOSE_UPS_MAX && closeUp(finding)));

    card.style.setProperty("--colour", colourOf(finding));
    return card;
}

function findingSection(id, title, some) {
    return some.length > 0 && section(id, title, some.map(findingCard));
}

function shownChart(chart) {
    charts.push(chart);
    return chart.element;
}

// The first of the items with each key.
function distinct(items, keyOf) {
    return items.filter((item, i) => items.findIndex((each) => keyOf(each) === keyOf(item)) === i);
}

// Left out if no period has the timeline. `content` makes its charts.
function timelineSection(id, title, content) {
    const timelines = periods.map((period) => period.timelines.get(id));
    const present = timelines.filter(Boolean).reverse();
    const measures = distinct(present.flatMap((each) => each.measures), ({ key }) => key);
    const source = { periods, timelines };
    const heading = (period) =>
        element("p.faint", period === subject ? "compared: " : "baseline: ", period.host);

    return measures.length > 0 && section(id, title,
        isComparison && element("div.panes", periods.map(heading)),
        shownChart(new Axis(source)), content(source, measures));
}

// Of many measures, those that are seldom needed are folded away, unless they moved.
function machineCharts(source, measures) {
    const rows = source.timelines.map((timeline) => timeline?.rows[0]);
    const shares = measures.filter(({ key }) => TOPDOWN.has(key));
    const moved = findings.flatMap((finding) => finding.moved).map(({ key }) => key);
    const isMain = ({ key }) => measures.length <= MAIN_MEASURES.length || TOPDOWN.has(key) ||
        MAIN_MEASURES.includes(key) || moved.includes(key);
    const chartOf = (measure) => shownChart(measure === shares[0] ? new StackChart(source, shares)
        : new LineChart(source, rows, measure, 72));
    const others = measures.filter((measure) => !isMain(measure));
    const summary = element("summary", `More: ${others.map(({ label }) => label).join(", ")}`);

    return [
        measures.filter((each) => isMain(each) && !shares.slice(1).includes(each)).map(chartOf),
        others.length > 0 &&
            Object.assign(element("details", summary, others.map(chartOf)), { ontoggle: draw }),
    ];
}

function heatMaps(source, measures) {
    return measures.map((measure) => shownChart(new HeatMap(source, measure)));
}

// "grew in 1, 3; suffered in 2"
function partInFindings(instance) {
    return ["grew", "shrank", "suffered"].flatMap((verb) => {
        const numbers = findings.flatMap((finding, i) =>
            finding[verb].some((each) => each.instance === instance) ? [i + 1] : []);

        return numbers.length ? [`${verb} in finding ${numbers.join(", ")}`] : [];
    }).join("; ");
}

function rowCharts(source, measures) {
    const all = source.timelines.toReversed().flatMap((timeline) => timeline?.rows ?? []);

    return distinct(all, (row) => row.instance).map(({ name, instance }) => {
        const rows = source.timelines.map(
            (timeline) => timeline?.rows.find((row) => row.instance === instance));
        const notes = [instance.startsWith("/") && instance, partInFindings(instance)]
            .filter(Boolean);

        return element("div.row", element("h3", name),
            notes.length > 0 && element("div.faint", notes.join(" · ")),
            measures.filter(({ key }) => rows.some((row) => row?.series.has(key))).map(
                (measure) => shownChart(new LineChart(source, rows, measure, 40))));
    });
}

function timelineSections() {
    const sections = [
        timelineSection("machine", "The whole machine", machineCharts),
        timelineSection("chips", "By socket or chip", heatMaps),
        timelineSection("nodes", "By NUMA node", heatMaps),
        timelineSection("cpus", "By CPU", heatMaps),
        timelineSection("cgroups", "Top cgroups", rowCharts),
        timelineSection("processes", "Top processes", rowCharts),
    ];
    const hatching = "repeating-linear-gradient(135deg, #eef0f2 0 3px, #b8c0c8 3px 4px)";

    return sections.some(Boolean) && Object.assign(element("div",
        element("nav", shown, zoomOut),
        element("p.faint", legendKey(hatching, "no value."),
            " Drag to zoom. Where a pixel covers several samples, a line shows the lowest and " +
            "the highest, and a colour follows the one that stands out."),
        sections), { id: "timelines" });
}

function notMeasured() {
    const list = (lines) => element("ul", lines.map((line) => element("li", line)));
    const gaps = subject.gaps.map((gap) => `${subject.clock.span(gap)}: ${gap.reason}`);

    return report.not_measured.length > 0 && section("not-measured", "Not measured",
        list(report.not_measured),
        gaps.length > 1 && element("details", element("summary", "Every gap"), list(gaps)));
}

if (!isComparison)
    subject.marks = findings.flatMap((finding, i) => (finding.times ?? [finding]).map(
        ({ start, end }) => ({ start, end, finding, number: i + 1 })));
if (!isComparison && (report.period.start > report.start || report.period.end < report.end))
    subject.view = report.period;
document.title = visible(`${subject.host}, ${subject.clock.span(subject)}: perfevent report`);
document.querySelector("main").replaceWith(element("main",
    element("header", element("div.faint", "pcp perfevent report"), element("h1", subject.host),
        element("p", report.text.join(" "))),
    findingSection("findings", "Findings", report.findings),
    findingSection("recurring", "Routine", report.recurring),
    timelineSections(), notMeasured()));
followPointer(charts.flatMap((chart) => chart.panes), zoom);
draw();
addEventListener("resize", draw);
