// SPDX-License-Identifier: GPL-2.0-or-later
"use strict";

const browser = ["addEventListener", "devicePixelRatio", "document", "ImageData", "innerHeight"];

module.exports = [
    require("@eslint/js").configs.recommended,
    { languageOptions: { sourceType: "commonjs", globals: { console: "readonly" } } },
    {
        files: ["pmda/**"],
        languageOptions: {
            sourceType: "script",
            globals: Object.fromEntries(browser.map((name) => [name, "readonly"])),
        },
        rules: { "max-len": ["error", 100] },
    },
];
