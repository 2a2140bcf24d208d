# SPDX-License-Identifier: GPL-2.0-or-later
"""An upgrade takes away the derived metrics and views that a release installed, and its
rule that any user may pause."""

import pytest

from harness.programs import PCP, VIEWS
from releases.builds import RELEASES, build_release

pytestmark = pytest.mark.once

INSTALLED = PCP["PCP_PMDAS_DIR"] + "/perfevent-ng"
VIEWS_LINK = PCP["PCP_SYSCONF_DIR"] + "/pmrep/perfevent.conf"
# How a release, and then this build, is installed. Each runs in its source directory.
WAYS = {
    "Install": ("./Install", "./Install"),
    "make": (f"make install && {INSTALLED}/Install", "make install"),
    "deb": (f"make deb && dpkg --no-triggers -i build/*.deb && {INSTALLED}/Install",
            'make deb && dpkg --no-triggers -i "$B"/*.deb'),
}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda commit: commit[:7])
def release(request):
    return build_release(request.param)


@pytest.mark.parametrize("way", WAYS)
def test_an_upgrade_leaves_no_file_of_a_release(release, box, way):
    old, new = WAYS[way]
    before = box.pcp_files()
    # With a folder of tables, even an empty one, making a package downloads none.
    box.run(f'cd "$CHECKOUT/build/releases/{release.source.name}" && '
            f'mkdir -p build/tables "$CHECKOUT/$B/tables" && export B=build && {old}')
    assert "perfratio" in box.output(f"cat {PCP['PCP_VAR_DIR']}/config/derived/*.conf")
    # As Install links it from PCP 6.2.2 on.
    box.run(f'views=$(readlink {VIEWS_LINK} | sed s,/pmrep/,/pmrep-novalue/,); '
            f'if [ -e "$views" ]; then ln -sf "$views" {VIEWS_LINK}; fi')
    assert box.may_pause("nobody")

    assert "Only root and the group perfalloc" in box.output(f'cd "$CHECKOUT" && {new}')
    assert not box.may_pause("nobody") and box.may_pause("nobody", "perfalloc")
    agent = box.output(f"readlink {PCP['PCP_VAR_DIR']}/config/perfevent-ng/agent").strip()
    assert box.output(f"find {agent} -name 'derived*' -o -name '*novalue'") == ""
    assert not [line for line in box.pcp_files() - before if "/derived/" in line]
    assert box.output(f"cat {VIEWS_LINK}") == VIEWS.read_text()
    assert "switches" in box.output("pmrep -s 1 :perfevent")

    box.run(f"{agent}/Remove")
    assert box.output(f"find /etc/pcp {PCP['PCP_VAR_DIR']}/config -lname '{agent}/*'") == ""
