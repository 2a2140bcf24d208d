# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading every value of an archive."""

from pathlib import Path

from harness.client import Client, Values

VERSIONS = [2, 3]

Record = dict[str, Values]


def read_all(archive: Path) -> list[Record]:
    """Each record's perfevent metrics that have values. Every instance must have a name."""
    client = Client(archive)
    records = [{metric: values for metric, values in record.items() if values}
               for record in client.all_records(client.names())]
    assert not [(metric, instance) for record in records for metric, values in record.items()
                for instance in values if isinstance(instance, int)]
    return [record for record in records if record]
