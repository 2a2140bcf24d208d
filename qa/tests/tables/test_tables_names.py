# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables' names in each part of a config, with the real tables on described machines."""

import re

import pytest

from e2e.scripted import ALL_MACHINES, count, describe, problems, scripted_stack
from harness.programs import BUILD, ROOT, run
from oracle.tables import CPUS, TABLES, check, complete, environment, needs_tables

pytestmark = needs_tables

IMC = [f"uncore_imc_{box}" for box in range(6)]


@pytest.fixture
def on(tmp_path):
    def make(machine, changes="", **variables):
        return environment(complete(machine, changes), tmp_path / machine) | variables
    return make


@pytest.fixture
def scripted(new_stack):
    def make(machine, config, counts):
        stack = scripted_stack(new_stack, config, complete(machine), counts)
        stack.env["PERFEVENT_TABLES"] = str(TABLES)
        return stack
    return make


def test_an_uncore_name_is_the_sum_of_its_boxes(scripted):
    """CPU 4 counts five times as much as CPU 0."""
    reads = {(20 + box, 0x304): 1 << box for box in range(6)}
    all_but_one_write = {(20 + box, 0xc04): 1 for box in range(5)}
    stack = scripted("skylake-sp", """
        [dynamic]
        unc_m_cas_count.rd
        unc_m_cas_count.rd 0
        uncore_imc/unc_m_cas_count.rd/
        llc_misses.mem_read
        unc_m_cas_count.wr
        [mib:derived]
        unc_m_cas_count.rd perf_scale
        [bytes:derived]
        llc_misses.mem_read perf_scale
        [bundles]
        own
    """, reads | all_but_one_write)
    stack.config_file.with_name("bundles").mkdir()
    stack.config_file.with_name("bundles").joinpath("own.conf").write_text("""
        [outputs]
        read = bytes
        [variant other]
        needs = cpu/ex_ret_instr/
        [variant this]
        needs = cpu/uops_issued.any/ unc_m_cas_count.rd
        instance = socket{socket}
        read = 64 * unc_m_cas_count.rd
    """)
    served = count(stack.start(), "perfevent.hwcounters")
    assert served["unc_m_cas_count.rd.value"] == {"cpu0": 63, "cpu4": 315}
    assert served["uncore_imc_5.unc_m_cas_count.rd.value"] == {"cpu0": 32, "cpu4": 160}
    assert count(stack, "perfevent.derived") == {
        "mib.value": {"cpu0": 63 / 16384, "cpu4": 315 / 16384},
        "bytes.value": {"cpu0": 63 * 64, "cpu4": 315 * 64}}
    assert count(stack)["own.read"] == {"socket0": 63 * 64, "socket1": 315 * 64}
    # Five boxes of six would be a wrong number.
    assert "unc_m_cas_count.wr.value" not in served
    assert [re.search(r":(\d+): ", problem)[1] for problem in problems(stack)] == ["7"]
    help_text = stack.client.help("perfevent.hwcounters.unc_m_cas_count.rd.value", long=True)
    assert help_text.startswith("All DRAM Read CAS Commands") and "sum of 6 boxes" in help_text


def test_boxes_of_different_sockets_stay_apart(scripted):
    stack = scripted("zen4", "[dynamic]\numc_cas_cmd.rd\numc_cas_cmd.wr node\n",
                     {(20 + box, 0x10a): 1 << box for box in range(4)}).start()
    assert count(stack, "perfevent.hwcounters")["umc_cas_cmd.rd.value"] == {
        "cpu0": 1 + 2, "cpu4": (4 + 8) * 5}
    assert "serve different CPUs; remove the CPU option" in "".join(problems(stack))


def test_names_in_braces_and_under_cgroups(on):
    checked = check("""
        [dynamic]
        {unc_m_cas_count.rd,UNC_M_CAS_COUNT.WR}
        {uops_issued.any,cpu/UOPS_ISSUED.ANY,cmask=1,inv/}:u
        uops_issued.any/cmask=2/
        [cgroups]
        match = /none
        events = mem_load_retired.l3_miss:u unc_m_rpq_inserts
    """, on("skylake-sp"))
    assert checked.metrics == [
        "cgroup.mem_load_retired.l3_miss_u", "UNC_M_CAS_COUNT.WR",
        "cpu.UOPS_ISSUED.ANY_cmask_1_inv_u", "unc_m_cas_count.rd", "uops_issued.any.cmask_2",
        "uops_issued.any_u"]
    assert checked.text.count("\n    unc_m_cas_count.rd UNC_M_CAS_COUNT.WR\n") == len(IMC)
    assert [problem for problem in checked.problems if problem.startswith("error")
            and "cannot tell cgroups apart" not in problem] == []


def test_a_group_on_a_hybrid_cpu_takes_what_each_core_type_has(on):
    checked = check("[dynamic]\n{inst_retired.any,uops_executed.thread}", on("alder-lake"))
    assert not checked.problems
    assert checked.codes("inst_retired.any") == {"cpu_atom": 0xc0, "cpu_core": 0xc0}
    assert checked.codes("uops_executed.thread") == {"cpu_core": 0x1b1}


def test_a_formula_of_one_core_type_is_not_a_cgroups(on):
    checked = check("[cgroups]\nmatch = /\nmetrics = tma_retiring", on("alder-lake"))
    assert ["runs on all" in problem for problem in checked.problems] == [True]


@pytest.mark.parametrize("header, line, name, config, user_only", [
    ("dynamic", "topdown.bad_spec_slots", "topdown.bad_spec_slots", 0x4a4, False),
    ("spr", "topdown.backend_bound_slots", "topdown.backend_bound_slots", 0x2a4, False),
    ("spr", "TOPDOWN:BAD_SPEC_SLOTS:u", "TOPDOWN_BAD_SPEC_SLOTS_u", 0x4a4, True),
    ("dynamic", "spr::TOPDOWN:BAD_SPEC_SLOTS", "spr__TOPDOWN_BAD_SPEC_SLOTS", 0x4a4, False),
    ("spr", "ARITH:IDIV_ACTIVE:c=2:i", "ARITH_IDIV_ACTIVE_c_2_i", 0x28008b0, False),
    ("spr", "ARITH:IDIV_ACTIVE:c=0", "ARITH_IDIV_ACTIVE_c_0", 0x8b0, False),
    ("spr", "CPU_CLK_UNHALTED:THREAD:c=1", "CPU_CLK_UNHALTED_THREAD_c_1", 0x100003c, False),
])
def test_the_tables_win_over_libpfm(on, header, line, name, config, user_only):
    checked = check(f"[{header}]\n{line}", on("sapphire-rapids", LIBPFM_FORCE_PMU="spr"))
    [encoding] = checked.encodings(name)
    assert (int(encoding["config"], 0), encoding["exclude_kernel"]) == (config, str(int(user_only)))
    # Where the user's modifiers replace all that the two differ in, there is nothing to say.
    assert [f"the vendor's table as {config:#x}" in problem and problem.startswith("note")
            for problem in checked.problems] == [True] * ("ARITH" not in line)


def test_a_modifier_holds_even_where_it_repeats_the_value_that_libpfm_has(on):
    # libpfm has umask 1 and cmask 10 for this event, and the table has umask 2 and cmask 16.
    checked = check("[skx]\nUOPS_RETIRED:TOTAL_CYCLES:c=10",
                    on("skylake-sp", LIBPFM_FORCE_PMU="skx"))
    assert checked.codes("UOPS_RETIRED_TOTAL_CYCLES_c_10") == {"cpu": 0xa8002c2}


def test_libpfm_keeps_what_the_tables_do_not_contradict(on):
    lines = {"longest_lat_cache.miss": 0x412e, "L2_RQSTS:MISS:c=1": 0x1003f24,
             "UNHALTED_CORE_CYCLES": 0x3c, "uops_issued.stall_cycles:e": 0x184010e,
             "mem_load_retired.l3_miss:uk": 0x20d1, "inst_retired.any": 0xc0}
    for header in "skx", "dynamic":
        checked = check("\n".join([f"[{header}]", *lines]),
                        on("skylake-sp", LIBPFM_FORCE_PMU="skx"))
        assert not checked.problems
        assert {line: checked.codes(re.sub("[:=]", "_", line))["cpu"] for line in lines} == lines


@pytest.mark.parametrize("machine, line, message", [
    ("skylake-sp", "mem_load_retired.l3_mis", "did you mean 'mem_load_retired.l3_miss'?"),
    ("granite-rapids", "MEM_LOAD_RETIRED:L2_MISS", "did you mean 'mem_load_retired.l2_miss'?"),
    ("zen4", "ex_ret_inst:u", "did you mean 'ex_ret_instr'?"),
    ("zen4", "cpu/ex_ret_inst/", "did you mean 'ex_ret_instr'?"),
    ("zen4", "ex_ret_inst/cmask=1/", "did you mean 'ex_ret_instr'?"),
    ("zen4", "ex_ret_instr:z", "unknown modifier"),
    ("zen4", "ex_ret_instr:R", "asks for a latency"),
    ("zen4", "l3_misses", "metrics and not an event; move it under [metrics]"),
    ("zen4", "cpu/umc_mem_clk/", "is an event of amd_umc_0; write the name alone"),
    ("alder-lake", "cpu_atom/uops_executed.thread/", "is an event of cpu_core"),
])
def test_a_refusal_gives_the_true_reason(on, machine, line, message):
    [problem] = check(f"[dynamic]\n{line}", on(machine)).problems
    assert message in problem and "make tables" not in problem


def test_the_stepping_and_the_model_choose_the_tables(on):
    config = "[dynamic]\nunc_m_pmm_rpq_inserts\nl3_misses"
    assert check(config, on("skylake-sp")).metrics == []
    assert check(config, on("skylake-sp", PERF_CPUID="GenuineIntel-6-55-7")).metrics == [
        "unc_m_pmm_rpq_inserts"]
    assert check(config, on("zen4", PERF_CPUID="AuthenticAMD-25-1-1")).codes("l3_misses") == {
        "amd_l3": 0x104}


def test_s390(tmp_path):
    env = environment("""
        include linux
        cpus 0-1
        proc/sysinfo = Manufacturer: IBM\\nType: 3931\\nModel: 704 A01
        [{cpum_cf,pai_crypto}] type=10
        format/event = config:0-63
    """, tmp_path)
    checked = check("[dynamic]\nDCW_REQ\nkm_aes_128", env)
    assert (checked.codes("DCW_REQ"), checked.codes("km_aes_128")) == (
        {"cpum_cf": 145}, {"pai_crypto": 4103})


def test_without_tables_a_name_says_how_to_get_them(on, tmp_path):
    config = "[dynamic]\ncycles\nex_ret_instr\ncpu/ex_ret_ops/\nls_dispatch.ld_dispatch"
    checked = check(config, on("zen4", PERFEVENT_TABLES=str(tmp_path / "none")))
    assert checked.metrics == ["cycles"]
    assert ["`make tables`" in problem for problem in checked.problems] == [False] + [True] * 3
    assert "there are no event tables here" in checked.problems[0]

    newer = check(config, on("zen4", PERF_CPUID="AuthenticAMD-99-1-0"))
    assert "lack this CPU, AuthenticAMD-99-1-0" in newer.problems[0]
    chosen = check(f'[agent]\ntables = "{TABLES}/"\n{config}', on("zen4", PERFEVENT_TABLES="/none"))
    assert len(chosen.metrics) == 4 and not chosen.problems


def test_a_vm_is_told_that_it_has_no_pmu(tmp_path):
    env = environment(describe("vm"), tmp_path)
    [problem] = check("[dynamic]\nl2_rqsts.rfo_miss", env).problems
    assert "there is no hardware PMU" in problem

    # Other tables would not help.
    for lacking in {"PERF_CPUID": "AuthenticAMD-99-1-0"}, {"PERFEVENT_TABLES": "/none"}:
        problems = check("[dynamic]\nex_ret_instr\n[metrics]\nTopdownL2", env | lacking).problems
        assert sum("need a hardware PMU" in problem for problem in problems) == 2


@pytest.mark.once
@pytest.mark.parametrize("machine", [*ALL_MACHINES, *(f"complete/{name}" for name in CPUS)])
def test_a_config_that_needs_no_table_reads_none(tmp_path, machine):
    env = environment(describe(machine), tmp_path)
    bundles = [f"{file.stem} optional" for file in (ROOT / "config/bundles").iterdir()
               if "tables = no" in file.read_text()]
    config = tmp_path / "perfevent.conf"
    others = ["cycles:u", "r3c", "cpu/event=1/", "cpu/instructions/", "hv_24x7.PM_PB_CYC",
              "amd_df/event=1/", "arm_cmn/hnf_cache_miss/", "sched:sched_switch", "perf::cs"]
    config.write_text("\n".join([(ROOT / "config/perfevent.conf").read_text(), "[dynamic]",
                                 *others, "[bundles]", *bundles]))
    calls = run(["strace", "-e", "trace=%file", BUILD / "pcp-perfevent", "check", "-n", config],
                env, check=False).stderr
    assert calls.count("perfevent.conf") and not calls.count(str(TABLES))


def listed(env, *pattern):
    lines = run([BUILD / "pcp-perfevent", "list", *pattern], env).stdout.splitlines()
    return {line.partition("#")[0].strip(): line.partition("# ")[2] for line in lines if line}


def test_list_searches_names_and_descriptions(on, tmp_path):
    env = on("skylake-sp", PCP_HOST=f"unix:{tmp_path}/none")
    assert listed(env, "UNC_M_CAS_COUNT.RD")["unc_m_cas_count.rd"].endswith("(6 boxes)")
    assert "mem_load_retired.l3_miss" in listed(env, "missed L3 cache as data sources")
    assert "l1d.replacement" in listed(env, "opportunistic replacements")
    assert listed(env, "unc_c_clockticks")["unc_c_clockticks"].startswith("(deprecated)")


@pytest.mark.once
@pytest.mark.parametrize("machine", ["granite-rapids", "alder-lake", "zen5", "neoverse-v2"])
def test_the_whole_list_can_be_pasted(on, tmp_path, machine):
    env = on(machine, PCP_HOST=f"unix:{tmp_path}/none")
    lines = list(listed(env))
    checked = check("\n".join(lines), env)
    # A line under [metrics] may add nothing to the groups above it, but still has its cost shown.
    served = {int(number) for number in re.findall(r" line[= ](\d+):? ", checked.text)}
    assert len(lines) > 200
    assert [problem for problem in checked.problems if problem.startswith("error")] == []
    assert [line for number, line in enumerate(lines, 1)
            if number not in served and not line.startswith("[")] == []


def test_boxes_named_by_address_and_an_event_s_own_name(on):
    checked = check("[dynamic]\nsmmuv3_pmcg/transaction/\narm_cmn_0/watchpoint_up,wp_dev_sel=0,"
                    "wp_chn_sel=1,wp_grp=0,wp_val=0,wp_mask=1,name=flits/", on("neoverse-v2"))
    assert checked.metrics == [
        "flits", "flits_wp_dev_sel_0_wp_chn_sel_1_wp_grp_0_wp_val_0_wp_mask_1",
        "smmuv3_pmcg_100020.transaction", "smmuv3_pmcg_27ffe0202.transaction"]
