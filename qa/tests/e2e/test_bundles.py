# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped bundles and a user's own, on described machines whose events give known counts."""

import re

import pytest

from e2e import platforms
from e2e.platforms import BIG, EIGHT, PLATFORMS, RAW, SMALL, SOCKETS, bundle, memory, moved, pmu
from e2e.scripted import ALL_MACHINES, count, describe, problems, scripted_stack
from harness.programs import ROOT

# Those that need the event tables are tested with the tables.
SHIPPED = sorted(file.stem for file in (ROOT / "config/bundles").glob("*.conf")
                 if "tables = no" in file.read_text())
WITH_OUTPUTS = [name for name in SHIPPED if name != "atop"]


def config(bundles):
    return "[bundles]\n" + "".join(f"{name}\n" for name in bundles)


def model(vendor, family, number):
    return ("devices/system/cpu/modalias = "
            f"cpu:type:x86,ven{vendor:04X}fam{family:04X}mod{number:04X}:feature:,0000\n")


def midr(value):
    return f"devices/system/cpu/cpu{{0..7}}/regs/identification/midr_el1 = {value:#018x}\n"


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_every_bundle_is_right_or_refused(new_stack, machine):
    facts = PLATFORMS[machine]
    stack = scripted_stack(new_stack, config(WITH_OUTPUTS), describe(machine), facts.counts).start()
    facts.check(count(stack))
    assert stack.client.value("perfevent.status.config.errors") == len(
        set(WITH_OUTPUTS) - set(facts.bundles))


ONE_BOX = "cpumask = 0\nformat/event = config:0-7\nformat/umask = config:8-15\n"
CHANNEL_ALIASES = ["uncore_imc_?/events/cas_count_read", "uncore_imc_?/events/cas_count_write"]
SUBCHANNEL_ALIASES = """[uncore_imc_{0..3}]
    events/cas_count_read_sch0 = event=0x05,umask=0xcf
    events/cas_count_read_sch1 = event=0x06,umask=0xcf
    events/cas_count_write_sch0 = event=0x05,umask=0xf0
    events/cas_count_write_sch1 = event=0x06,umask=0xf0"""
TREMONT_ALIASES = """[cpu]
    events/topdown-retiring = event=0xc2,umask=0x0
    events/topdown-bad-spec = event=0x73,umask=0x6
    events/topdown-fe-bound = event=0x71,umask=0x0
    events/topdown-be-bound = event=0x74,umask=0x0"""
IMX9 = """[imx9_ddr0] type=20
    cpumask = 0
    format/event = config:0-7,16-23
    format/counter = config:8-15
    events/ddrc_pm_{0..9} = event=0x1{}
"""
ATOM_TLB = platforms.intel_core(RAW, EIGHT, atom=True).only("tlb")
HYBRID_TLB = (platforms.intel_core(RAW, BIG, hybrid=True)
              + platforms.intel_core(10, SMALL, hybrid=True, atom=True)).only("tlb")

# A machine, what to add to it, what to take from its PMUs, and the outcome.
RELATIVES = {
    "zen5": ("zen4", model(2, 0x1a, 0x02), [],
             platforms.zen_topdown(8) + platforms.zen_cache_with_l3(5) + platforms.ZEN_MEMORY),
    "zen1-with-two-dies-a-socket": (
        "zen4", model(2, 0x17, 0x01) + "devices/system/cpu/cpu{2,3,6,7}/topology/die_id = 1\n"
                                       "[amd_df]\ncpumask = 0,2,4,6", [],
        platforms.zen_fabric(2, {"socket0": 1 + 3, "socket1": 5 + 7})),
    "zen2": ("zen4", model(2, 0x17, 0x31), [],
             platforms.zen_cache(2, EIGHT) + platforms.zen_fabric(8, SOCKETS)),
    "zen3": ("zen4", model(2, 0x19, 0x01), [],
             platforms.zen_cache_with_l3(4) + platforms.zen_fabric(8, SOCKETS)),
    "zen3-desktop": ("zen4", model(2, 0x19, 0x21), [], platforms.zen_fabric(2, SOCKETS)),
    "zen4-without-uncore": ("zen4", "", ["amd_l3/type"], platforms.zen_cache(4, EIGHT)),
    "zen5-without-uncore": (
        "zen4", model(2, 0x1a, 0x02), ["amd_l3/type"], platforms.zen_cache(5, EIGHT)),
    "zen6": ("zen4", model(2, 0x1a, 0x50), [], platforms.zen_cache(5, EIGHT)),
    "sapphire-rapids-on-linux-6.1": (
        "sapphire-rapids", "", ["uncore_imc_?/events/*"], platforms.SPR_MEMORY),
    "emerald-rapids": ("sapphire-rapids", model(0, 6, 0xcf), [], PLATFORMS["sapphire-rapids"]),
    "granite-rapids": (
        "sapphire-rapids", model(0, 6, 0xad) + SUBCHANNEL_ALIASES, CHANNEL_ALIASES,
        platforms.xeon(0x1f25) + platforms.slots_level2(EIGHT) + platforms.XEON6_UNCORE),
    # These have Sapphire Rapids' aliases, as older kernels give them.
    **{f"{name}-with-half-a-cas-count": ("sapphire-rapids", model(0, 6, number), [], facts)
       for name, number, facts in [("granite-rapids", 0xad, platforms.XEON6_UNCORE),
                                   ("granite-rapids-d", 0xae, platforms.SUBCHANNEL_MEMORY),
                                   ("sierra-forest", 0xaf, platforms.XEON6_UNCORE),
                                   ("grand-ridge", 0xb6, platforms.SUBCHANNEL_MEMORY),
                                   ("clearwater-forest", 0xdd, platforms.XEON6_UNCORE)]},
    "unknown-xeon-with-subchannel-aliases": (
        "sapphire-rapids", model(0, 6, 0xfe) + SUBCHANNEL_ALIASES, [], platforms.SUBCHANNEL_MEMORY),
    "icelake-d": ("icelake-sp", model(0, 6, 0x6c), [],
                  platforms.icelake_pcie("MCP PCIe0 CBDMA/DMI PCIe2 PCIe3 PCIe1")),
    "snow-ridge": (
        "icelake-sp", model(0, 6, 0x86) + TREMONT_ALIASES, ["cpu/events/slots"],
        platforms.icelake_pcie("QAT CBDMA/DMI NIS HQM PCIe ")
        + platforms.level1(RAW, EIGHT, (0xc2, 0x673, 0x71, 0x74)) + ATOM_TLB),
    "alder-lake-n": (
        "icelake-sp", model(0, 6, 0xbe) + TREMONT_ALIASES, ["cpu/events/slots"],
        platforms.gracemont_topdown(RAW, EIGHT) + ATOM_TLB),
    "sierra-forest": ("sapphire-rapids", model(0, 6, 0xaf), [], ATOM_TLB),
    "meteor-lake": (
        "alder-lake", model(0, 6, 0xaa), [],
        platforms.slots_level2(BIG) + platforms.level1(10, SMALL, (0x72, 0x73, 0x71, 0x74))
        + HYBRID_TLB),
    "lunar-lake": (
        "alder-lake",
        model(0, 6, 0xbd) + """[cpu_atom]
            events/topdown-retiring = event=0xc2,umask=0x02
            events/topdown-fe-bound = event=0x9c,umask=0x01
            events/topdown-be-bound = event=0xa4,umask=0x02""", [],
        platforms.slots_level2(BIG, dropped=0)
        + platforms.level1(10, SMALL, (0x2c2, 0x73, 0x19c, 0x2a4)) + HYBRID_TLB),
    **{f"neoverse-n2-{name}": ("neoverse", midr(value), [],
                               platforms.neoverse_topdown(1, 3, excess))
       for name, value, excess in [("r0p0", 0x410fd490, 1000), ("r0p2", 0x410fd492, 1000),
                                   ("r0p3", 0x410fd493, 0), ("r1p0", 0x411fd490, 0),
                                   ("in-cobalt-100", 0x6d0fd490, 1000)]},
    "neoverse-v3": ("neoverse", midr(0x410fd841), [],
                    platforms.neoverse_topdown(1, 0, code=0x8162)),
    "cortex-x2": ("neoverse", midr(0x410fd480), [], platforms.arm_topdown(5900, 1400, 2100, 1400)),
    "ampereone": ("neoverse", midr(0xc00fac30), [], platforms.ampere_topdown(0xd20e)),
    "ampereonex": ("neoverse", midr(0xc00fac41), [], platforms.ampere_topdown(0x8167)),
    "kunpeng-920": ("neoverse", midr(0x481fd010) + "[armv8_pmuv3_0]\nevents/inst_spec = event=0x1b",
                    ["armv8*/events/stall_slot*"], platforms.hip08_topdown()),
    "skylake-desktop": (
        "vm", f"[uncore_imc] type=20\n{ONE_BOX}events/data_reads = event=0x01\n"
              "events/data_writes = event=0x02", [], memory(20, 1, 1, 2, {"iMC0": 1})),
    "tiger-lake": (
        "vm", f"[uncore_imc_free_running] type=20\n{ONE_BOX}"
              "events/data_read = event=0xff,umask=0x20\nevents/data_write = event=0xff,umask=0x30",
        [], memory(20, 1, 0x20ff, 0x30ff, {"iMC0": 1})),
    "knights-landing": ("skylake-sp", model(0, 6, 0x57), CHANNEL_ALIASES,
                        memory(20, 6, 0x103, 0x203, platforms.units("iMC", 6))),
    "imx93": ("big-little", IMX9 + "events/eddrtq_pm_rd_beat_filt = event=0x49,counter=4", [],
              pmu(20, {0x10 + n: 100 + n * n for n in range(10)})
              + moved({"DDR": 1}, read=16 * 100, write=32 * (5 + 9 + 13 + 17))),
    "imx95": ("big-little", IMX9 + "events/eddrtq_pm_rd_beat_filt0 = event=0x49,counter=5\n"
                                   "events/eddrtq_pm_wr_beat_filt = event=0x49,counter=2", [],
              pmu(20, {0x549: 100, 0x249: 30}) + moved({"DDR": 1}, read=3200, write=960)),
    "power10-in-power9-mode": (
        "power10", "devices/system/cpu/modalias = cpu:type:power9:feature:,0000", [],
        PLATFORMS["power10"]),
    "core-pmu-without-aliases": (
        "vm", "[cpu] type=4\nformat/event = config:0-7", [],
        platforms.basics(0, EIGHT, instructions=1, cycles=0, branches=4, misses=5)),
}


@pytest.mark.parametrize("name", RELATIVES)
def test_related_machine(new_stack, name):
    machine, changes, removed, facts = RELATIVES[name]
    stack = scripted_stack(new_stack, config(facts.bundles), describe(machine, changes),
                           facts.counts)
    for pattern in removed:
        for file in list((stack.sysfs / "bus/event_source/devices").glob(pattern)):
            file.unlink()
    facts.check(count(stack.start()))
    assert stack.client.value("perfevent.status.config.errors") == 0, problems(stack)


@pytest.mark.parametrize("machine, changes, bundles", [
    ("sapphire-rapids", model(0, 6, 0xfe), ["pcie", "pcie_ports", "upi"]),
    ("zen4", model(2, 0x1a, 0xf0), ["memory", "topdown"]),
    ("zen4", model(2, 0x1b, 0x11), ["cache", "memory", "tlb", "topdown"]),
], ids=["intel", "later-zen", "amd"])
def test_raw_codes_are_not_tried_on_an_unknown_model(new_stack, machine, changes, bundles):
    stack = scripted_stack(new_stack, config(bundles), describe(machine, changes),
                           PLATFORMS[machine].counts).start()
    assert count(stack) == {}
    assert stack.client.value("perfevent.status.descriptors.open") == 0
    assert stack.client.value("perfevent.status.config.errors") == len(bundles)
    for line, (name, problem) in enumerate(zip(bundles, problems(stack)), 2):
        assert f"perfevent.conf:{line}: " in problem and name in problem


@pytest.mark.parametrize("machine, line", [
    ("alder-lake", "topdown hybrid"), ("alder-lake", "tlb intel"), ("power10", "cache power"),
    ("power9", "cache power"), ("zen4", "cache zen-l3")])
def test_a_line_may_name_variants_that_share_a_name(new_stack, machine, line):
    facts = PLATFORMS[machine].only(line.split()[0])
    stack = scripted_stack(new_stack, config([line]), describe(machine), facts.counts).start()
    facts.check(count(stack))


@pytest.mark.parametrize("cpus, where", [("0-3", BIG), ("4-7", SMALL)], ids=["core", "atom"])
def test_a_sum_over_both_core_types_needs_only_one_of_them(new_stack, cpus, where):
    facts = PLATFORMS["alder-lake"]
    stack = scripted_stack(new_stack, f"[agent]\ncpus = {cpus}\n" + config(["tlb", "topdown"]),
                           describe("alder-lake"), facts.counts).start()
    served = count(stack)
    for name in "tlb.instruction_misses", "topdown.slots", "topdown.bad_speculation":
        assert served[name] == {cpu: facts.outputs[name][cpu] for cpu in where}, problems(stack)


@pytest.mark.parametrize("name, counters", [("cache", [2, 3, 4, 5]), ("topdown", [1, 2, 3, 4, 6])])
def test_power10s_events_each_have_their_own_counter(new_stack, name, counters):
    stack = scripted_stack(new_stack, config([name]), describe("power10"), {})
    report = stack.run("pcp-perfevent", "check", "-nv").stdout
    codes = {int(code, 0) for code in re.findall(r" config=(\w+)", report)}
    assert sorted(code >> 16 & 0xf for code in codes) == counters


def test_a_missing_event_costs_only_its_outputs(new_stack):
    facts = PLATFORMS["big-little"].only("cache")
    stack = scripted_stack(new_stack, config(["cache"]), describe("big-little"),
                           facts.counts).start()
    facts.check(count(stack))
    assert stack.client.value("perfevent.status.config.errors") == 0
    assert stack.client.value("perfevent.status.config.warnings") == 2
    report = "\n".join(problems(stack))
    assert re.search("llc_references.*ll_cache_rd", report)
    assert re.search("llc_misses.*ll_cache_miss_rd", report)


def test_outputs_have_units_help_and_one_instance_domain(new_stack):
    facts = PLATFORMS["sapphire-rapids"]
    client = scripted_stack(new_stack, config(facts.bundles), describe("sapphire-rapids"),
                            facts.counts).start().client
    unit = {"memory": "byte", "pcie": "byte", "pcie_ports": "byte", "upi": "byte", "power": ""}
    for name in facts.bundles:
        metrics = client.names(f"perfevent.bundle.{name}")
        descs = [client.desc(metric) for metric in metrics]
        assert {(desc.type, desc.semantics, desc.units) for desc in descs} == {
            ("double", "counter", unit.get(name, "count"))}
        assert len({desc.indom for desc in descs} - {None}) == 1
    assert "Data read from memory" in client.help("perfevent.bundle.memory.read")


OWN = """
[bundle]
about = A site's own

[outputs]
traffic = bytes Lines moved either way
surplus = count More writes than reads, which there never are

[variant elsewhere]
model = power*
traffic = cycles

[variant excluded]
needs = uncore_imc !uncore_imc/cas_count_read/
traffic = cycles

[variant here]
model = intel-6-6?
needs = uncore_imc !amd_umc
instance = socket{socket}
traffic = uncore_imc/no_such_alias/ || 128/2 * uncore_imc/cas_count_read/
traffic = 64 * uncore_imc/event=4,umask=0x30/
surplus = uncore_imc/cas_count_write/ - uncore_imc/cas_count_read/
"""


@pytest.mark.parametrize("directory", ["var/pmdas/perfevent/bundles", "etc/pcp/perfevent/bundles"])
@pytest.mark.parametrize("name", ["mine", "memory"])
def test_a_users_bundle_needs_no_compiling_and_hides_a_shipped_one(new_stack, directory, name):
    stack = scripted_stack(new_stack, config([name]), describe("icelake-sp"),
                           PLATFORMS["icelake-sp"].counts)
    (stack.root / directory).mkdir(parents=True)
    (stack.root / directory / f"{name}.conf").write_text(OWN)
    boxes = 1 + 2 + 3 + 4
    bundle(name, {"socket0": boxes, "socket1": 5 * boxes}, traffic=64 * 130, surplus=0).check(
        count(stack.start()))
    assert problems(stack) == []
