# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes a directory of seeded archives, and prints the truth about them as JSON."""

import argparse
import json
from pathlib import Path

from incidents.generate import generate
from incidents.scenario import DISRUPTIONS, Options
from incidents.template import MODELS, Machine
from incidents.truth import KINDS


def main() -> None:
    parser = argparse.ArgumentParser(prog="incidents", description=__doc__)
    parser.add_argument("directory", type=Path)
    usual = Options()._asdict() | Machine()._asdict()
    for name, kind in {"seed": int, "days": float, "interval": float, "cpus": int, "sockets": int,
                       "cgroups": int, "host": str, "jobs_an_hour": float}.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=usual[name],
                            help="(%(default)s)")
    parser.add_argument("--model", choices=MODELS, default=usual["model"], help="a vm has no PMU")
    parser.add_argument("--processes", action="store_true", help="add a [processes] section")
    parser.add_argument("--no-uncore", dest="uncore", action="store_false",
                        help="leave out the memory and power bundles")
    parser.add_argument("--lean", action="store_true", help="leave out the machine's ratios")
    parser.add_argument("--incidents", nargs="+", choices=[*KINDS, "any"], default=())
    parser.add_argument("--disruptions", nargs="+", choices=DISRUPTIONS, default=())
    given = vars(parser.parse_args())
    given["machine"] = Machine(*(given[name] for name in Machine._fields))
    options = Options(*(given[name] for name in Options._fields))
    print(json.dumps(generate(given["directory"], options, given["lean"]), indent=1))


main()
