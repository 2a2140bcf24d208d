# SPDX-License-Identifier: GPL-2.0-or-later
"""One PMAPI context, kept open as a monitoring tool keeps it."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import cpmapi
from pcp import pmapi

from harness.wait import DEADLINE_SECONDS

os.environ.update(PMCD_CONNECT_TIMEOUT=str(DEADLINE_SECONDS),
                  PMCD_REQUEST_TIMEOUT=str(DEADLINE_SECONDS), PCP_DERIVED_CONFIG="")

PcpError = pmapi.pmErr

# Instance name to value, in the order served. A metric without instances has the key None.
Values = dict[Any, Any]

_TYPES = {cpmapi.PM_TYPE_32: "32", cpmapi.PM_TYPE_U32: "u32", cpmapi.PM_TYPE_64: "64",
          cpmapi.PM_TYPE_U64: "u64", cpmapi.PM_TYPE_FLOAT: "float",
          cpmapi.PM_TYPE_DOUBLE: "double", cpmapi.PM_TYPE_STRING: "string"}
_SEMANTICS = {cpmapi.PM_SEM_COUNTER: "counter", cpmapi.PM_SEM_INSTANT: "instant",
              cpmapi.PM_SEM_DISCRETE: "discrete"}


@dataclass(frozen=True)
class Desc:
    pmid: str
    indom: str | None
    type: str
    semantics: str
    units: str


class Client:
    """Talks to a pmcd (source is a host specification) or reads an archive (source is a Path)."""

    def __init__(self, source: str | Path) -> None:
        self._archive = isinstance(source, Path)
        kind = cpmapi.PM_CONTEXT_ARCHIVE if self._archive else cpmapi.PM_CONTEXT_HOST
        self.context = pmapi.pmContext(kind, str(source))

    def names(self, prefix: str = "perfevent") -> list[str]:
        """The metrics at or below prefix, sorted; none if there is no such name."""
        found: list[str] = []
        try:
            self.context.pmTraversePMNS(prefix, found.append)
            if found == [prefix]:
                self._pmid(prefix)   # pmcd lists an empty dynamic subtree as if it were a metric
        except PcpError as error:
            if error.args[0] not in (cpmapi.PM_ERR_NAME, cpmapi.PM_ERR_NONLEAF):
                raise
            return []
        return sorted(found)

    def desc(self, name: str) -> Desc:
        raw = self._desc(name).contents
        singular = raw.indom == cpmapi.PM_INDOM_NULL & 0xffffffff
        return Desc(self.context.pmIDStr(raw.pmid),
                    None if singular else f"{raw.indom >> 22}.{raw.indom & 0x3fffff}",
                    _TYPES[raw.type], _SEMANTICS[raw.sem], str(raw.units))

    def instances(self, name: str) -> dict[int, str]:
        """The metric's instance domain, id to name, in the order served."""
        return self._instances(self._desc(name).contents.indom)

    def fetch(self, name: str) -> Values:
        return self.fetch_all([name])[name]

    def value(self, name: str) -> Any:
        """The value of a metric without instances."""
        return self.fetch(name)[None]

    def fetch_all(self, names: list[str], strict: bool = True) -> dict[str, Values]:
        """Several metrics from one fetch. An error in place of values is raised, if strict."""
        pmids = self.context.pmLookupName(names)
        descs = [desc.contents for desc in self.context.pmLookupDescs(pmids)]
        result = self.context.pmFetch(pmids)
        try:
            by_id = [self._values(result.contents, n, desc)
                     if strict or result.contents.get_numval(n) >= 0 else {}
                     for n, desc in enumerate(descs)]
        finally:
            self.context.pmFreeResult(result)
        indoms = {desc.indom for desc, values in zip(descs, by_id) if set(values) - {-1}}
        known = {indom: self._instances(indom) for indom in indoms}
        # An instance without a name keeps its number.
        return {name: {None if n == -1 else known[desc.indom].get(n, n): value
                       for n, value in values.items()}
                for name, desc, values in zip(names, descs, by_id)}

    def records(self, name: str) -> Iterator[Values]:
        """The archive's remaining samples of a metric."""
        return (record[name] for record in self.all_records([name]))

    def all_records(self, names: list[str]) -> Iterator[dict[str, Values]]:
        """The archive's remaining records, as far as they have these metrics."""
        try:
            while True:
                yield self.fetch_all(names, strict=False)
        except PcpError as error:
            if error.args[0] != cpmapi.PM_ERR_EOL:
                raise

    def profile(self, name: str, instances: list[int]) -> None:
        """From now on fetch only these ids of the metric's instance domain."""
        desc = self._desc(name)
        self.context.pmDelProfile(desc, None)
        self.context.pmAddProfile(desc, instances)

    def labels(self, name: str) -> dict[str, Any]:
        """The agent's labels on a metric: those of its domain, indom, cluster and item."""
        levels = self.context.pmLookupLabels(self._pmid(name))
        levels.pop(cpmapi.PM_LABEL_CONTEXT, None)
        return {key: value for level in levels.values() for key, value in level.items()}

    def instance_labels(self, name: str) -> dict[str, dict[str, Any]]:
        indom = self._desc(name).contents.indom
        known = self._instances(indom)
        return {known[n]: labels for n, labels in self.context.pmGetInstancesLabels(indom).items()}

    def help(self, name: str, long: bool = False) -> str:
        level = cpmapi.PM_TEXT_HELP if long else cpmapi.PM_TEXT_ONELINE
        # Bytes before PCP 6.2.2, and a string since.
        return os.fsdecode(self.context.pmLookupText(self._pmid(name), level))

    def store(self, name: str, value: int) -> None:
        """Stores to a 32-bit metric without instances."""
        result = self.context.pmFetch(self.context.pmLookupName(name))
        try:
            assert result.contents.get_numval(0) == 1, f"{name} has no value to replace"
            result.contents.get_vlist(0, 0).value.lval = value
            self.context.pmStore(result)
        finally:
            self.context.pmFreeResult(result)

    def _pmid(self, name: str) -> int:
        return int(self.context.pmLookupName(name)[0])

    def _desc(self, name: str) -> Any:
        return self.context.pmLookupDesc(self._pmid(name))

    def _values(self, result: Any, position: int, desc: Any) -> Values:
        count = result.get_numval(position)
        if count < 0:
            raise PcpError(count)
        return {result.get_inst(position, n): self.context.pmExtractValue(
                    result.get_valfmt(position), result.get_vlist(position, n),
                    desc.type, desc.type).dref(desc.type)
                for n in range(count)}

    def _instances(self, indom: int) -> dict[int, str]:
        # The Python binding drops every byte of a name that is not ASCII.
        ids, names = ctypes.POINTER(ctypes.c_int)(), ctypes.POINTER(ctypes.c_char_p)()
        lookup = pmapi.LIBPCP.pmGetInDomArchive if self._archive else pmapi.LIBPCP.pmGetInDom
        self.context.pmUseContext(self.context.ctx)
        if self._archive:
            # As expand_indom() in rewrite.c, against a crash in PCP 6.0.
            pmapi.LIBPCP.pmNameInDomArchive(indom, -1, ctypes.byref(ctypes.c_char_p()))
        count = lookup(indom, ctypes.byref(ids), ctypes.byref(names))
        if count < 0:
            raise PcpError(count)
        found = {ids[n]: os.fsdecode(names[n]) for n in range(count)}
        pmapi.LIBC.free(ids)
        pmapi.LIBC.free(names)
        return found
