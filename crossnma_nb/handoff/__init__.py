"""The reviewer's archive: writing it, and verifying one."""

from crossnma_nb.handoff.archive import write_handoff
from crossnma_nb.handoff.plain_jags import write_jags
from crossnma_nb.handoff.verification import Finding, Verification, verify

__all__ = ["Finding", "Verification", "verify", "write_handoff", "write_jags"]
