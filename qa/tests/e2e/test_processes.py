# SPDX-License-Identifier: GPL-2.0-or-later
"""Counting by process, on the host's own kernel. getrusage and `perf stat -p` are the truth."""

import ctypes
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from harness import metrics
from harness.cgroups import why_no_bpf
from harness.client import Client, PcpError
from harness.host import CPUS, open_files
from harness.jobs import NO_SHEDDING
from harness.metrics import STATUS, value
from harness.programs import BUILD, run
from harness.wait import wait_until
from harness.workload import Workload

FAULTS = "perfevent.process.software.page_faults.value"
CLOCK = "perfevent.process.software.cpu_clock.value"
TASK_FAULTS = "perfevent.task.page_faults.value"
DEMAND = "perfevent.control.tasks"
FIELDS = ("command", "uid", "cgroup", "pid", "tid", "coverage", "start_time", "end_time")
PAGES = 5000
# An exec touches a few pages for the process, which getrusage counts and perf does not.
EXEC_FAULTS = 8
SYS_CLONE3 = 435
TOUCH = """
import mmap, os, sys, threading
def touch(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1
def in_threads(*pages):
    threads = [threading.Thread(target=touch, args=(each,)) for each in pages]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    return [thread.native_id for thread in threads]
"""


@pytest.fixture(autouse=True)
def needs_bpf():
    if reason := why_no_bpf():
        pytest.skip(reason)


class Commands:
    """Links to programs, under names that no other test's processes have."""

    def __init__(self, directory):
        self._directory, self.prefix = directory, f"qa{uuid.uuid4().hex[:6]}"

    def link(self, suffix, program=sys.executable):
        link = self._directory / (self.prefix + suffix)
        if not link.exists():
            link.symlink_to(Path(shutil.which(program)).resolve())
        return link

    def config(self, extra=""):
        return config(f"match = {self.prefix}*\n{extra}")


@pytest.fixture
def commands(tmp_path):
    return Commands(tmp_path)


def config(extra):
    return ("[dynamic]\nsoftware.cpu-clock\nsoftware.page-faults\n[processes]\n"
            f"events = software.page-faults software.cpu-clock\n{extra}\n[agent]\n{NO_SHEDDING}")


def rows(client, faults=FAULTS, kind="process"):
    """Each instance's faults and description, from one fetch."""
    names = {f"{STATUS}.{kind}.{field}": field for field in FIELDS} | {faults: "faults"}
    found = client.fetch_all(list(names))
    return {instance: {field: found[name].get(instance) for name, field in names.items()}
            for instance in found[faults]}


def finish(process):
    """Returns its faults by getrusage, once its last switch has surely been made."""
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_minflt + usage.ru_majflt


def ended(client, pid):
    def find():
        return [row for row in rows(client).values() if row["pid"] == pid and row["end_time"]]
    return wait_until(find, f"process {pid} to end")


def python(link, code, **options):
    return subprocess.Popen([link, "-I", "-S", "-c", TOUCH + code], **options)


def test_a_process_is_whole_from_fork_through_threads_and_exec(start, commands, tree):
    tree.make("unit")
    client = start(commands.config()).client
    second, began = commands.link("two"), time.time()
    process = python(commands.link("one"), f"""
with open("{tree.root}/unit/cgroup.procs", "w") as procs:
    procs.write("0")
in_threads({PAGES}, {PAGES})
again = [r"{second}", "-I", "-S", "-c", {TOUCH!r} + "touch({PAGES})"]
threading.Thread(target=os.execv, args=(again[0], again)).start()
threading.Event().wait()""")
    taken = finish(process)
    row, = ended(client, process.pid)
    # A drain that comes between the fork and the exec gives a few faults to the rest.
    assert taken > 3 * PAGES and taken - 2 * EXEC_FAULTS - 20 <= row.pop("faults") <= taken + 3
    assert began - 0.01 <= row.pop("start_time") <= row.pop("end_time") <= time.time()
    assert row == {"command": second.name, "uid": 0, "cgroup": tree.instance("unit"),
                   "pid": process.pid, "tid": None, "coverage": pytest.approx(1, abs=0.02)}
    assert client.instances(FAULTS)[process.pid] == f"{process.pid:06} {second.name}"


def test_a_running_process_has_the_count_of_perf_stat(start, tmp_path):
    client = start(config("top = 4096")).client
    report = tmp_path / "perf"
    with Workload() as work:
        name = next(name for name, row in rows(client).items() if row["pid"] == work.pid)
        before = client.fetch(FAULTS)[name]
        with Workload(["perf", "stat", "-x,", "-e", "page-faults", "-p", work.pid, "-o", report,
                       "--"]):
            work.fault(PAGES, CPUS[0])
            work.fault(PAGES, CPUS[-1])
        counted = client.fetch(FAULTS)[name] - before
    by_perf = int(re.search(r"^(\d+),,page-faults", report.read_text(), re.MULTILINE)[1])
    assert by_perf >= 2 * PAGES - 3 and counted == pytest.approx(by_perf, abs=3)


def test_threads_have_their_own_counts(start, commands):
    client = start(commands.config("threads = yes")).client
    process = python(commands.link("t"), f"print(*in_threads({PAGES}, {2 * PAGES}))",
                     stdout=subprocess.PIPE)
    first, second = map(int, process.stdout.read().split())
    taken = finish(process)
    wait_until(lambda: len(ended(client, process.pid)) == 3, "every thread to end")
    faults = {row["tid"]: row["faults"] for row in ended(client, process.pid)}
    assert PAGES - 3 <= faults[first] < PAGES + 100
    assert 2 * PAGES - 3 <= faults[second] < 2 * PAGES + 100
    assert taken - EXEC_FAULTS - 20 <= sum(faults.values()) <= taken + 3
    assert client.instances(FAULTS)[first].startswith(f"{first:06} ")


def test_the_busiest_and_the_rest_add_up_to_the_machine(start, commands):
    client = start(config("top = 3")).client
    names = [FAULTS, CLOCK, value("software.page_faults"), value("software.cpu_clock")]
    before = client.fetch_all(names)
    with Workload() as work:
        for _ in range(10):
            work.fault(4 * PAGES, CPUS[0])
            run([commands.link("true", "true")])
        time.sleep(1)
        after = client.fetch_all(names)
    rise = {name: sum(after[name].values()) - sum(before[name].values()) for name in names}
    assert rise[FAULTS] == pytest.approx(rise[names[2]], rel=0.02) and rise[FAULTS] > 40 * PAGES
    assert rise[CLOCK] == pytest.approx(rise[names[3]], rel=0.02)
    assert len(after[FAULTS].keys() - before[FAULTS].keys()) <= 3 and "rest" in after[FAULTS]


def test_a_storm_of_short_processes_is_one_sum(start, commands):
    client = start(commands.config()).client
    compiler, count = commands.link("cc1", "true"), 2000
    taken = 0
    for _ in range(count):
        pid = os.posix_spawn(compiler, [compiler], {})
        usage = os.wait4(pid, 0)[2]
        taken += usage.ru_minflt + usage.ru_majflt
    found = [row for row in rows(client).values() if row["command"] == compiler.name]
    total, = [row["faults"] for row in found if row["pid"] is None]
    assert len(found) < 10
    assert total > 0.99 * sum(row["faults"] for row in found) > 0
    assert taken - count * EXEC_FAULTS <= sum(row["faults"] for row in found) <= taken + 3


def run_with_pid(pid, link, pages):
    """Returns False if another process has taken the pid."""
    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 11)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                       ctypes.addressof(wanted), 1, 0)
    words = [bytes(link), b"-I", b"-S", b"-c", (TOUCH + f"touch({pages})").encode()]
    libc, argv = ctypes.PyDLL(None), (ctypes.c_char_p * 6)(*words)
    if (child := libc.syscall(SYS_CLONE3, arguments, ctypes.sizeof(arguments))) == 0:
        libc.execv(words[0], argv)
        libc._exit(1)
    return child == pid and os.waitpid(pid, 0)[1] == 0


def test_a_reused_pid_is_not_taken_for_its_predecessor(start, commands):
    client = start(commands.config("linger = 0")).client
    link, seen = commands.link("same"), {}
    first = python(link, f"touch({PAGES})")
    finish(first)
    for pages in 2 * PAGES, 3 * PAGES, None:
        def has_ended():
            found = client.context.pmFetch(client.context.pmLookupName(
                [FAULTS, f"{STATUS}.process.end_time"]))
            ids = [found.contents.get_inst(1, n) for n in range(found.contents.get_numval(1))]
            client.context.pmFreeResult(found)
            return ids and {number: client.instances(FAULTS)[number] for number in ids}
        seen |= wait_until(has_ended, "it to end")
        if pages:
            wait_until(lambda: run_with_pid(first.pid, link, pages), "the pid to be free")
    assert seen == {first.pid + (n << 22): f"{first.pid:06}{suffix} {link.name}"
                    for n, suffix in enumerate(["", ".1", ".2"])}


def test_a_reused_pid_has_its_own_counts(start, commands):
    client = start(commands.config()).client
    first = python(commands.link("same"), f"touch({PAGES})")
    finish(first)
    wait_until(lambda: run_with_pid(first.pid, commands.link("same"), 3 * PAGES), "the pid")
    wait_until(lambda: len(ended(client, first.pid)) == 2, "both to end")
    fewer, more = sorted(row["faults"] for row in ended(client, first.pid))
    assert PAGES < fewer < 2 * PAGES and 3 * PAGES < more < 4 * PAGES


def test_a_process_in_a_container_has_the_pid_that_the_host_knows(start, commands):
    client = start(commands.config()).client
    report = run(["unshare", "--pid", "--fork", commands.link("in"), "-I", "-S", "-c",
                  TOUCH + f"touch({PAGES}); print(os.getpid(), os.readlink('/proc/self'))"])
    inside, outside = map(int, report.stdout.split())
    assert inside == 1 and ended(client, outside)[0]["faults"] > PAGES


def test_an_agent_in_a_container_has_its_own_pids_and_leaves_the_host_in_the_rest(
        start, commands, tmp_path):
    agent = tmp_path / "agent"
    agent.write_text(f"""#!/bin/sh
exec unshare --pid --fork sh -c '(while sleep 0.1; do {commands.link("in", "true")}; done) \
    <&- >&- & exec "$0" "$@"' {BUILD.resolve()}/pmdaperfevent "$@"
""")
    agent.chmod(0o755)
    client = start(commands.config(), program=agent, env={"ASAN_OPTIONS": "detect_leaks=0"}).client
    before = client.fetch(FAULTS)["rest"]
    finish(python(commands.link("out"), f"touch({PAGES})"))
    found = wait_until(lambda: [row for row in rows(client).values() if row["pid"]], "a process")
    assert {row["command"] for row in found} == {commands.prefix + "in"}
    assert max(row["pid"] for row in found) < 2000
    assert client.fetch(FAULTS)["rest"] - before > PAGES


def test_a_full_table_is_reported_and_harms_no_other_count(start, commands, tree):
    tree.make("unit")
    stack = start(tree.config() + config("top = 4096"))
    client, of_cgroup = stack.client, FAULTS.replace("process", "cgroup")
    with Workload(cgroup=tree.root / "unit") as work:
        name = next(name for name, row in rows(client).items() if row["pid"] == work.pid)
        before = client.fetch_all([FAULTS, of_cgroup])
        with stack.agent_stopped():
            run([commands.link("threads"), "-I", "-S", "-c",
                 "import os\nfor _ in range(6000): os.fork() or os._exit(0); os.wait()"],
                timeout=600)
            tree.make("late")
            work.fault(PAGES, CPUS[0])
        after = client.fetch_all([FAULTS, of_cgroup])
    assert after[FAULTS][name] - before[FAULTS][name] == pytest.approx(PAGES, abs=3)
    unit = tree.instance("unit")
    assert after[of_cgroup] == {unit: pytest.approx(before[of_cgroup][unit] + PAGES, abs=3),
                                tree.instance("late"): 0}
    assert client.value(f"{STATUS}.processes.overflows") > 0
    wait_until(lambda: any("only in the rest" in each for each in metrics.problems(client)), "it")


def test_formulas_and_a_reload_keep_a_process_s_count(start, commands):
    pages = "perfevent.process.metric.pages"
    text = commands.config("metrics = pages") + "[metrics]\npages = faults\n"
    stack = start(text)
    client = stack.client
    client.fetch(pages)
    process = python(commands.link("f"), "for line in sys.stdin: touch(int(line)); print(flush=1)",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    name = f"{process.pid:06} {commands.prefix}f"

    def fault():
        print(PAGES, file=process.stdin, flush=True)
        process.stdout.readline()
        return client.fetch_all([pages, FAULTS])
    first = fault()
    assert first[pages][name] == first[FAULTS][name] > PAGES
    stack.reload(text + "[processes]\nevents = cs\n")
    second = fault()
    assert second[pages][name] == second[FAULTS][name] - first[FAULTS][name]
    assert second[pages][name] == pytest.approx(PAGES, abs=50)
    process.communicate()


@pytest.mark.parametrize("change", ["match", "section", "threads"])
def test_no_total_falls_under_its_id_when_a_reload_brings_it_back(start, commands, change):
    stack = start(commands.config())
    process = python(commands.link("back"),
                     "for line in sys.stdin: touch(int(line)); print(flush=1)",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def fault(pages):
        """The totals by instance id."""
        print(pages, file=process.stdin, flush=True)
        process.stdout.readline()
        totals = stack.client.fetch(FAULTS)
        assert any(name.startswith(f"{process.pid:06}") for name in totals)
        return {number: totals[name] for number, name in stack.client.instances(FAULTS).items()}
    before = fault(PAGES)
    stack.reload({"match": config("match = no-such-command"),
                  "section": "[dynamic]\nsoftware.page-faults\n",
                  "threads": commands.config("threads = yes")}[change])
    stack.reload(commands.config())
    after = fault(1)
    assert [number for number in after if after[number] < before.get(number, 0)] == []
    process.communicate()


def bpf_objects(stack):
    return [name for name in open_files(stack.agent_pid) if "bpf" in name]


def test_on_demand_the_agent_counts_for_one_client_and_only_while_it_is_there(start, commands):
    stack = start(f"[dynamic]\ncs\n[agent]\n{NO_SHEDDING}")
    asker = stack.new_client()
    assert not bpf_objects(stack) and stack.client.names("perfevent.task") == [
        "perfevent.task.active"]
    asker.store(DEMAND, 2)
    process = python(commands.link("d"), f"print(*in_threads({PAGES}), flush=True); input()",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    thread = int(process.stdout.readline())
    faults = {row["tid"]: row["faults"] for row in rows(asker, TASK_FAULTS, "task").values()
              if row["pid"] == process.pid}
    process.communicate(b"\n")
    assert faults.keys() == {None, process.pid, thread}
    assert faults[None] == faults[process.pid] + faults[thread] and faults[thread] >= PAGES - 3
    assert stack.client.fetch(TASK_FAULTS) == stack.client.instances(TASK_FAULTS) == {}
    assert (asker.value(DEMAND), stack.client.value(DEMAND)) == (2, 0)

    asker.store(DEMAND, 1)
    wait_until(lambda: not asker.fetch(f"{STATUS}.task.tid"), "the threads to go")
    other = stack.spawn([sys.executable, "-c", f"""
import sys; sys.path[:0] = {sys.path!r}
from harness.client import Client
client = Client("{stack.host}"); client.store("{DEMAND}", 1); print(flush=True); input()"""],
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    other.stdout.readline()
    asker.store(DEMAND, 0)
    time.sleep(0.3)
    assert bpf_objects(stack)
    other.kill()
    wait_until(lambda: not bpf_objects(stack), "the program to be unloaded")
    assert not metrics.problems(stack.client)
    with pytest.raises(PcpError):
        asker.store(DEMAND, 3)


def test_without_bpf_processes_are_refused_with_the_reason(start):
    client = start(config("") + "cgroup_method = events\n").client
    assert client.names("perfevent.process") == ["perfevent.process.active"]
    assert all("needs BPF, but [agent] cgroup_method" in each for each in metrics.problems(client))
    assert metrics.problems(client)
    with pytest.raises(PcpError, match="not supported"):
        client.store(DEMAND, 1)


def test_a_client_sees_only_what_its_credentials_allow(start, commands):
    stack = start(commands.config("metrics = pages") + "[metrics]\npages = faults\n")
    stack.root.chmod(0o755)
    nobody = pwd.getpwnam("nobody").pw_uid
    rename = "open('/proc/self/comm', 'w').write(sys.argv[1]); "
    owners = {}
    for uid in 0, nobody:
        code = f"import os, sys; {rename}os.setuid({uid})"
        process = subprocess.Popen([sys.executable, "-c", code, commands.prefix + "\033[2J\n"])
        finish(process)
        owners[ended(stack.client, process.pid)[0]["uid"]] = process.pid

    def pids_for(user):
        seen = stack.run("pminfo", "-h", stack.host, "-f", "perfevent.process", f"{STATUS}.process",
                         "perfevent.formula", user=user).stdout
        listed = stack.run("pmprobe", "-h", stack.host, "-fi", FAULTS, user=user).stdout
        pids = {int(pid) for pid in re.findall(r'inst \[(\d+) or "\d', seen)}
        assert pids == {int(pid.lstrip("?")) for pid in listed.split()[2:]} - {2**31 - 2}
        return pids, '"rest"' in seen
    assert pids_for("root") == pids_for("pcp") == (set(owners.values()), True)
    assert pids_for("nobody") == ({owners[nobody]}, False)
    assert not [name for name in stack.client.instances(FAULTS).values() if not name.isprintable()]

    remote = Client(f"127.0.0.1:{stack.port}")
    assert remote.instances(FAULTS) == {}
    desc = remote.context.pmLookupDesc(remote.context.pmLookupName(FAULTS)[0])
    assert stack.client.context.pmNameInDom(desc, owners[0]).startswith(f"{owners[0]:06} ")
    with pytest.raises(PcpError, match="instance identifier"):
        remote.context.pmNameInDom(desc, owners[0])
    for name in FAULTS, f"{STATUS}.process.command", "perfevent.process.metric.pages":
        with pytest.raises(PcpError, match="permission"):
            remote.fetch(name)
    assert stack.run("pmstore", "-h", stack.host, DEMAND, 1, user="pcp", check=False).returncode


def test_pmproxy_gets_nothing_by_process_though_it_runs_as_pcp(start):
    stack = start(config(""))
    stack.root.chmod(0o755)
    proxy = shutil.copy(shutil.which("pminfo"), stack.root / "pmproxy")
    done = stack.run(proxy, "-h", stack.host, "-f", FAULTS, user="pcp", check=False)
    assert "permission" in done.stdout and "rest" not in done.stdout


@pytest.mark.parametrize("threads", ["yes", "no"])
def test_every_row_ends_after_an_exec_by_a_later_thread(start, commands, threads):
    stack = start(commands.config(f"threads = {threads}"))
    asker = stack.new_client()
    asker.store(DEMAND, 2)
    code = (f"os.sched_setaffinity(0, [{CPUS[0]}])\n"
            f"threading.Thread(target=os.execv, args=('{commands.link('true', 'true')}', ['t'])"
            ").start()\nthreading.Event().wait()")
    processes = [python(commands.link("x"), code) for _ in range(2)]
    for process in processes:
        finish(process)

    def all_have_ended():
        found = [row for row in rows(stack.client).values() if row["pid"]]
        return {row["pid"] for row in found} == {each.pid for each in processes} and all(
            row["end_time"] for row in found)
    wait_until(all_have_ended, "every row to end")


def test_a_client_gets_threads_only_if_it_asked_for_them(start):
    stack = start(f"[agent]\n{NO_SHEDDING}")
    for_threads, for_processes = stack.new_client(), stack.new_client()
    for_threads.store(DEMAND, 2)
    for_processes.store(DEMAND, 1)
    wait_until(lambda: for_threads.fetch(f"{STATUS}.task.tid"), "threads")
    assert for_processes.fetch(f"{STATUS}.task.pid")
    assert not for_processes.fetch(f"{STATUS}.task.tid")


class Toucher:
    """A process that faults as many pages as it is told to."""

    def __init__(self, link):
        self.process = python(link, "for line in sys.stdin: touch(int(line)); print(flush=True)",
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.touch(1)

    def touch(self, pages):
        self.process.stdin.write(b"%d\n" % pages)
        self.process.stdout.readline()


def test_an_instance_that_goes_is_served_whole_and_its_id_does_not_return(start, commands):
    client = start(commands.config("top = 1\nlinger = 1s")).client
    idle, busy = Toucher(commands.link("idle")), Toucher(commands.link("busy"))
    idle.touch(10 * PAGES)
    name = f"{idle.process.pid:06} {commands.prefix}idle"
    before = client.fetch(FAULTS)[name]
    time.sleep(1.1)
    idle.touch(PAGES)
    busy.touch(20 * PAGES)
    assert client.fetch(FAULTS)[name] >= before + PAGES
    idle.touch(PAGES)
    again = [instance for instance, row in rows(client).items() if row["pid"] == idle.process.pid]
    assert again == [name.replace(" ", ".1 ")]
    for each in idle, busy:
        each.process.communicate()
