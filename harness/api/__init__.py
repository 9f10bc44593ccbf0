"""What `import coopcheck` offers. Nothing here prints, and no driver runs in the caller."""

from harness.api.checked import Checked
from harness.api.functions import check, load, run
from harness.base.errors import BadInputError, CoopcheckError, NothingTestedError
from harness.base.verdict import Verdict
from harness.check.result import Result, Run
from harness.kinds.shader import Buffer
from harness.model.case import Case
from harness.model.finding import Finding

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
