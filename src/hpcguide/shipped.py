"""Where the files that come with hpcguide are: templates/, docs/, snippets/ and evidence/."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel holds them in this folder of the package, and a checkout beside src/.
IN_A_WHEEL = "content"
SHIPPED = PACKAGE / IN_A_WHEEL if (PACKAGE / IN_A_WHEEL).is_dir() else PACKAGE.parents[1]
