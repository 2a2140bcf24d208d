# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks dashboards against @grafana/schema, which has TypeScript's types and no JSON schema."""

import json
from pathlib import Path

from deploy.downloads import node_modules
from deploy.grafana import Json, panels
from harness.programs import run

# In JSON an enum is its value, and Grafana fills in the options that a panel leaves out.
PRELUDE = """\
import { Dashboard, FieldConfig } from "@grafana/schema";
type Plain<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Plain<T[K]> } : T;
"""


def schema_errors(dashboards: list[Json], scratch: Path) -> str:
    """What the compiler says of the dashboards, and of each panel as its own type of panel."""
    checks = []
    for model in dashboards:
        checks.append(("Dashboard", model))
        for panel in panels(model).values():
            types = ('import("./node_modules/@grafana/schema/dist/types/raw/composable/'
                     f'{panel["type"].replace("-", "")}/panelcfg/x/types.gen")')
            defaults = panel["fieldConfig"]["defaults"]
            checks += [("FieldConfig", defaults), (f"Partial<{types}.Options>", panel["options"])]
            if "custom" in defaults:
                checks.append((f"{types}.FieldConfig", defaults["custom"]))
    (scratch / "node_modules").symlink_to(node_modules())
    (scratch / "dashboards.ts").write_text(PRELUDE + "".join(
        f"const value{number}: Plain<{kind}> = {json.dumps(value)};\n"
        for number, (kind, value) in enumerate(checks)))
    done = run(["node", "node_modules/typescript/bin/tsc", "--noEmit", "--strict", "--skipLibCheck",
                "--lib", "es5", "dashboards.ts"], cwd=scratch, check=False)
    return done.stdout + done.stderr
