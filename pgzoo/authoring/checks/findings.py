"""The results of checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pgzoo.base.errors import PgzooError, describe


class Fault(Exception):
    """A check failed, for this reason."""


class Skip(Exception):
    """A check does not apply, for this reason."""


class Warn(Exception):
    """It is allowed, but has a cost that the author should know of."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: str
    """One of "pass", "warn", "skip" and "fail"."""
    detail: str = ""


@dataclass(frozen=True)
class Checked:
    """In a test: `assert checked.passed, checked`."""

    subject: str
    findings: list[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.status != "fail" for finding in self.findings)

    def __repr__(self) -> str:
        lines = [f"{f.status:4} {f.check}: {f.detail}".rstrip(": ") for f in self.findings]
        return "\n".join([self.subject, *lines])


def run_checks[Subject](
    subject: Subject, checks: Iterable[Callable[[Subject], str | None]]
) -> list[Finding]:
    """Each check is named by its function. If the first fails, the rest would only repeat it."""
    findings: list[Finding] = []
    for check in checks:
        name = check.__name__.replace("_", " ")
        try:
            findings.append(Finding(name, "pass", check(subject) or ""))
        except (Skip, Warn) as reason:
            findings.append(Finding(name, type(reason).__name__.lower(), str(reason)))
        except (Exception, SystemExit) as error:
            said = isinstance(error, Fault | PgzooError)
            findings.append(Finding(name, "fail", str(error) if said else describe(error)))
        if findings[0].status == "fail":
            break
    return findings
