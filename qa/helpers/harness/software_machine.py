# SPDX-License-Identifier: GPL-2.0-or-later
"""A two-CPU machine whose PMUs are all served by the host's software PMU.

Bits 0-7 of config choose the software event: 0 is cpu-clock, 1 task-clock, 2 page-faults and
3 context-switches. The kernel ignores config1 and config2, so those make events distinct.
"""

import pytest

from harness.host import CPUS

needs_two_cpus = pytest.mark.skipif(CPUS[:2] != [0, 1], reason="CPUs 0 and 1 must be online")

BOTH = ["cpu0", "cpu1"]

MACHINE = """
cpus 0-1 sockets=2
[software] type=1

[soft] type=1
format/event = config:0-7
format/tag = config1:0-31
events/clock = event=0
events/page-faults = event=2
events/ev{1,10,100} = event=0,tag={}
events/tagged = event=0,tag=?
events/absent = event=0xee

[hv_24x7] type=1
cpumask = 0
format/{chip,core,vcpu} = config:0-7
format/domain = config1:0-3
format/offset = config1:32-63
format/lpar = config2:0-15
interface/{sockets,chipspersocket} = 2
interface/coresperchip = 1
events/PM_PB_CYC = domain=1,offset=0x80,chip=?,lpar=0x0
events/PM_PB_CYC2 = domain=1,offset=0x88,chip=?,lpar=0x0
events/CPM_INST = domain=?,offset=0x90,core=?,lpar=0x0
events/CPM_VCPU = domain=?,offset=0x98,vcpu=?,lpar=?
event_descs/PM_PB_CYC = Cycles of the processor bus

[hv_gpci] type=1
cpumask = 0
format/request = config1:0-31
format/{partition_id,hw_chip_id} = config1:32-63
events/entitled = request=0x20,partition_id=?
events/links = request=0x50,hw_chip_id=?
[/]
"""
