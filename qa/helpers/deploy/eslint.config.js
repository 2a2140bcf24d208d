// SPDX-License-Identifier: GPL-2.0-or-later
"use strict";

module.exports = [
    require("@eslint/js").configs.recommended,
    { languageOptions: { sourceType: "commonjs", globals: { console: "readonly" } } },
];
