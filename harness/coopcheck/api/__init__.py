"""What `import coopcheck` offers. Nothing here prints, and no driver runs in the caller."""

from coopcheck.api.checked import Checked
from coopcheck.api.functions import check, load, run
from coopcheck.base.errors import BadInputError, CoopcheckError, NothingTestedError
from coopcheck.cases.bindings.buffer import Buffer
from coopcheck.model.case import Case
from coopcheck.model.finding import Finding
from coopcheck.model.result import Result, Run
from coopcheck.model.verdict import Verdict

__all__ = [
    "BadInputError",
    "Buffer",
    "Case",
    "Checked",
    "CoopcheckError",
    "Finding",
    "NothingTestedError",
    "Result",
    "Run",
    "Verdict",
    "check",
    "load",
    "run",
]
