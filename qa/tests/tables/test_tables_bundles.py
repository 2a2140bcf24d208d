# SPDX-License-Identifier: GPL-2.0-or-later
"""On each model that it is for, each raw code of the shipped bundles is the event it means."""

import json
import re
from fnmatch import fnmatch
from functools import cache, reduce
from operator import or_

import pytest

from harness.programs import ROOT
from oracle.tables import TABLES, needs_tables, records

pytestmark = [needs_tables, pytest.mark.once]

# What the vendors call the events of each output. A code may be several of them ORed together.
PCIE = {
    "device_read": r"unc_iio_data_req_of_cpu\.mem_read\..*",
    "device_write": r"unc_iio_data_req_of_cpu\.mem_write\..*",
    "cpu_read": r"unc_iio_data_req_(by_cpu\.mem_read|of_cpu\.cmpd)\..*",
    "cpu_write": r"unc_iio_data_req_by_cpu\.mem_write\..*",
}
ISSUED = r"de_src_op_disp\..*|ex_ret_ops|topdown_retiring\.all(_p)?"
INTEL_FRONTEND, INTEL_BACKEND = r"idq_uops_not_delivered\.core", r"topdown\.backend_bound_slots"
INTEL_SLOTS, INTEL_RETIRING = r"topdown\.slots_p", r"uops_retired\.slots"
DROPPED, CLEARS = r"int_misc\.uop_dropping", r"int_misc\.clears_count"
INTEL_ISSUED = f"{INTEL_SLOTS}|{INTEL_FRONTEND}|{INTEL_BACKEND}|{DROPPED}|{CLEARS}"
NO_OPS = r"de_no_dispatch_per_slot\.no_ops_from_frontend|fetch_bubble"
POWER_BACKEND = r"pm_(issue|exec|cmpl)_stall"
ARM_MEMORY = r"stall_backend_(cache|tlb)|mem_stall_anyload|store_bound"
MEANINGS = {
    "branch.branches": r"pm_bru_fin",
    "cache.l1d_misses": r"l1d\.replacement|l2_request_g1\.(all_dc|rd_blk_[lx]|ls_rd_blk_c_s"
                        r"|change_to_x)",
    "cache.l2_misses": r"l2_lines_in\.all|l2_cache_req_stat\.(ic_dc_miss_in_l2|ic_fill_miss"
                       r"|ls_rd_blk_c)|l2_pf_miss_l2_(hit_)?l3(\.(all|l2_hwpf))?"
                       r"|pm_data_from_l2miss",
    "cache.llc_references": r"l3_lookup_state\.all_(coherent_accesses_to_l3|l3_req_typs)"
                            r"|l3_cache_accesses|pm_data_from_l2miss",
    "cache.llc_misses": r"l3_lookup_state\.l3_miss|l3_misses",
    "memory.read": r"unc_m_cas_count(_sch[01])?\.rd|umc_cas_cmd\.rd",
    "memory.write": r"unc_m_cas_count(_sch[01])?\.wr|umc_cas_cmd\.wr",
    "memory.traffic": r"unc_m_cas_count(_sch[01])?\.(rd|wr)|umc_cas_cmd\.(rd|wr)"
                      r"|dram_channel_data_controller_\d",
    "tlb.instruction_misses": r"itlb_misses\.walk_completed(_.*)?",
    "topdown.slots": f"{ISSUED}|{INTEL_SLOTS}",
    "topdown.issued_slots": f"{ISSUED}|{INTEL_ISSUED}",
    "topdown.retiring": rf"ex_ret_ops|topdown_retiring\.all(_p)?|pm_disp_stall_cyc|{POWER_BACKEND}"
                        f"|{INTEL_RETIRING}",
    "topdown.bad_speculation": f"{ISSUED}|{INTEL_ISSUED}|{INTEL_RETIRING}",
    "topdown.frontend_bound": f"{NO_OPS}|pm_disp_stall_cyc|{INTEL_FRONTEND}|{DROPPED}",
    "topdown.fetch_latency": f"{NO_OPS}|fetch_latency_bound|{DROPPED}",
    "topdown.machine_clears": DROPPED,
    "topdown.fetch_bandwidth": f"{NO_OPS}|fetch_latency_bound",
    "topdown.backend_bound": rf"de_no_dispatch_per_slot\.backend_stalls|{POWER_BACKEND}"
                             f"|fetch_bubble|{INTEL_BACKEND}|{CLEARS}",
    "topdown.memory_bound": ARM_MEMORY,
    "topdown.core_bound": f"exe_stall_cycle|{ARM_MEMORY}",
    "topdown.smt_contention": r"de_no_dispatch_per_slot\.smt_contention",
    "topdown.heavy_operations": r"ex_ret_ucode_ops",
    "topdown.light_operations": r"ex_ret_(ucode_)?ops",
    "topdown.flushes": r"ex_ret_brn_misp|resyncs_or_nc_redirects|bp_redirects\.resync|gpc_flush"
                       r"|ooo_flush",
    "topdown.mispredict_flushes": r"ex_ret_brn_misp",
    "topdown.execution_stalls": r"ex_no_retire\.not_complete",
    "topdown.load_stalls": r"ex_no_retire\.load_not_complete",
    "upi.transmit": r"unc_upi_txl_flits\.all_data",
    "upi.receive": r"unc_upi_rxl_flits\.all_data",
    **{f"{bundle}.{output}": names for bundle in ("pcie", "pcie_ports")
       for output, names in PCIE.items()},
}
RAW_CODE = r"\w+/[^/ ]*\b(?:event|config)=[^/]*/|(?<![\w.])r[0-9a-f]+\b"
UNITS = {"cpu": "(cpu_core)?", "amd_l3": "l3pmc", "amd_df": "dfpmc", "amd_umc": "umcpmc",
         "uncore_imc": "imc(_dclk)?"}


@cache
def directories():
    """The tables' directory for each model, as the bundles name models."""
    ids = {f"{vendor}-{family:x}-{model:02x}": ("x86", f"{name}-{family}-{model:X}")
           for vendor, name, families in [("intel", "GenuineIntel", [6]),
                                          ("amd", "AuthenticAMD", [23, 25, 26])]
           for family in families for model in range(256)}
    ids |= {"power9": ("powerpc", "0x004e0100"), "power10": ("powerpc", "0x00800200"),
            "arm-48-d01-r0p0": ("arm64", "0x00000000480fd010"),
            "arm-c0-ac3-r0p0": ("arm64", "0x00000000c00fac30"),
            "arm-c0-ac4-r0p0": ("arm64", "0x00000000c00fac40")}
    found = {}
    for model, (architecture, cpuid) in ids.items():
        for row in (TABLES / architecture / "mapfile.csv").read_text().splitlines():
            fields = row.replace("[:xdigit:]", "0-9A-Fa-f").split(",")
            if not row.startswith("#") and len(fields) == 4 and (
                    re.fullmatch(fields[0], cpuid) or re.fullmatch(fields[0], f"{cpuid}-4")):
                found.setdefault(model, f"{architecture}/{fields[2]}")
    return found


def variants(file):
    """Each one's models, needs and lines."""
    for text in re.split(r"^\[variant .*", file.read_text(), flags=re.MULTILINE)[1:]:
        lines = re.findall(r"^(\w+) = (.*)", text, re.MULTILINE)
        settings = dict(lines)
        yield settings.get("model", "*").split(), settings.get("needs", ""), lines


def codes_in(formula):
    """A term with "event=?" stands for each code in its list."""
    listed = re.search(r" event:(\S+)", formula)
    return [code.replace("event=?", f"event={event}") for code in re.findall(RAW_CODE, formula)
            for event in (listed[1].split(",") if listed else ["?"])]


def raw_codes():
    """Each with its output, and the tables of each model for which its variant can be chosen."""
    found = {}
    for file in sorted((ROOT / "config/bundles").iterdir()):
        taken = set()
        for patterns, needs, lines in variants(file):
            models = {model for model in directories() if (model, needs) not in taken
                      and any(fnmatch(model, pattern) for pattern in patterns)}
            # A real POWER9 has this alias; a later CPU in its mode does not.
            if "!cpu/stalled-cycles-backend/" in needs:
                models.discard("power9")
            taken |= {(model, needs) for model in models}
            for output, formula in lines:
                for code in codes_in(formula):
                    assert patterns != ["*"], f"{file.name}: {code} is for no model"
                    found.setdefault((f"{file.stem}.{output}", code), set()).update(
                        directories()[model] for model in models)
    return found


def number(record, key):
    return int(record.get(key, "0").split(",")[0], 0)


@cache
def unnamed_events(directory):
    """HiSilicon gives some codes only in a metric's formula. They go by that metric's name."""
    file = TABLES / directory / "metrics.json"
    return [{"name": metric["MetricName"], "EventCode": code}
            for metric in (json.loads(file.read_text()) if file.exists() else [])
            for code in re.findall(r"@event\\=(\w+)@", metric.get("MetricExpr", ""))]


def is_event(code, names, directory):
    pmu, text, _ = code.split("/")
    terms = {name: 1 if value == "?" else int(value, 0)
             for name, value in (term.split("=") for term in text.split(","))}
    umask = terms.get("umask", 0)
    named = [record for record in records(directory) + unnamed_events(directory)
             if re.fullmatch(names, record["name"])
             and re.fullmatch(UNITS.get(pmu, pmu.removeprefix("uncore_")),
                              record.get("Unit", "").lower())
             and number(record, "EventCode") == terms["event"]
             and number(record, "RdWrMask") == terms.get("rdwrmask", 0)
             and number(record, "FCMask") == terms.get("fc_mask", 0)
             and not number(record, "UMask") & 0xff & ~umask]
    masks = [number(record, "UMask") & 0xff for record in named]
    return bool(masks) and reduce(or_, masks) == umask


def test_each_raw_code_is_the_event_that_its_output_means():
    codes = raw_codes()
    assert len(codes) > 30
    assert [f"{output}: {code} on {directory}" for (output, code), tables in codes.items()
            for directory in sorted(tables)
            if not is_event(code, MEANINGS.get(output, "unknown"), directory)] == []


def test_a_wrong_code_is_noticed():
    names = MEANINGS["cache.l2_misses"]
    assert is_event("cpu/event=0x25,umask=0x1f/", names, "x86/sapphirerapids")
    for wrong in "event=0xf1,umask=0x1f", "event=0x25,umask=0x0f", "event=0x25,umask=0x3f":
        assert not is_event(f"cpu/{wrong}/", names, "x86/sapphirerapids")
